"""Read Parquet, whose columns have types of their own."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import narwhals as nw
import polars as pl

from linreg.errors import InputError
from linreg.tables.cells import Kind, find_kind, is_identifier_name
from linreg.tables.chunk import Chunk, Places
from linreg.tables.dtypes import find_epsilons, find_kinds

# 32 MB of float64.
CHUNK_CELLS = 4 << 20
SAMPLE_ROWS = 1_000


def _index_columns(source: str | bytes) -> list[object]:
    """pandas saves a frame's index as ordinary columns, and lists them in the metadata."""
    try:
        return list(json.loads(pl.read_parquet_metadata(source)["pandas"])["index_columns"])
    except (KeyError, TypeError, ValueError):
        return []


class ParquetReader:
    marks: frozenset[str] = frozenset()

    def __init__(self, source: str | bytes, name: str) -> None:
        self.name = name
        with self._refusing_damage():
            # An absolute path is never taken for a URL.
            source = os.path.abspath(source) if isinstance(source, str) else source
            self._scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
            schema = nw.from_native(pl.DataFrame(schema=self._scan.collect_schema())).schema
            self._rows: int = self._scan.select(pl.len()).collect().item()
            self.kinds, self.epsilons = find_kinds(schema), find_epsilons(schema)
            whole = [name for name, dtype in schema.items() if dtype.is_integer() and is_identifier_name(name)]
            for column in self._scan.select(pl.selectors.by_name(*whole)).head(SAMPLE_ROWS).collect() if whole else ():
                if find_kind(column.name, Counter(column.drop_nulls().cast(pl.String))) is Kind.IDENTIFIER:
                    self.kinds[column.name] = Kind.IDENTIFIER
            index = _index_columns(source)
        self.kinds.update({name: Kind.INDEX for name in self.kinds if name in index})
        self._step = max(CHUNK_CELLS // max(len(self.kinds), 1), 1)
        self.short = self._rows <= self._step

    def chunks(self, numbers: Sequence[str], labels: Sequence[str], every_row: bool = False) -> Iterator[Chunk]:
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
