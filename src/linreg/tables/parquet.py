"""Read Parquet, whose columns have types of their own."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import narwhals as nw
import polars as pl

from linreg.errors import InputError
from linreg.tables.chunk import Chunk, Places
from linreg.tables.dtypes import find_epsilons, find_kinds

# 32 MB of float64.
CHUNK_CELLS = 4 << 20


class ParquetReader:
    marks: frozenset[str] = frozenset()

    def __init__(self, source: str | bytes, name: str) -> None:
        self.name = name
        with self._refusing_damage():
            # An absolute path is never taken for a URL.
            source = os.path.abspath(source) if isinstance(source, str) else source
            self._scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
            schema = nw.Schema.from_polars(self._scan.collect_schema())
            self._rows: int = self._scan.select(pl.len()).collect().item()
        self.kinds, self.epsilons = find_kinds(schema), find_epsilons(schema)
        self._step = max(CHUNK_CELLS // max(len(self.kinds), 1), 1)
        self.short = self._rows <= self._step

    def chunks(self, numbers: Sequence[str], labels: Sequence[str]) -> Iterator[Chunk]:
        wanted = self._scan.select(pl.selectors.by_name(*dict.fromkeys([*numbers, *labels])))
        with self._refusing_damage():
            for first in range(0, max(self._rows, 1), self._step):
                frame = wanted.slice(first, self._step).collect()
                places = Places("row", self.name, range(first + 1, first + 1 + len(frame)))
                yield Chunk({name: frame[name] for name in numbers}, {name: frame[name] for name in labels}, places)

    @contextmanager
    def _refusing_damage(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise InputError(f"{self.name} is a damaged Parquet file: {str(error).splitlines()[0]}") from None
