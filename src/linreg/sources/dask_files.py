"""Files that Dask's workers read, one to a task."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from dask.delayed import delayed

from linreg.errors import InputError
from linreg.sources.block import Block, name_row
from linreg.sources.columns import Request
from linreg.sources.partitioned import Partition, PartitionedSource
from linreg.sources.streams import FilePart, Files
from linreg.tables.table import STANDARD_INPUT, Table


def open_on_workers(table: Table, request: Request) -> PartitionedSource:
    """The workers must see the files under the same absolute paths. This process need not see them at all."""
    if STANDARD_INPUT in table.paths:
        raise InputError("workers cannot read standard input; give them files")
    table = copy.copy(table)
    table.paths = tuple(map(os.path.abspath, table.paths))
    sample, first = delayed(_describe)(_opaque(table), _opaque(request)).compute()
    partitions = [Partition((_opaque(replace(first, path=path)),)) for path in table.paths]
    return PartitionedSource(sample, _file_blocks, partitions, first.choice.guessed, names_its_places=True)


def _opaque(value: object) -> object:
    """Dask would otherwise take a dataclass apart and call its constructor."""
    return delayed(value, traverse=False)


def _describe(table: Table, request: Request) -> tuple[Block, FilePart]:
    _keep_polars_to_the_worker()
    files = Files(table, request)
    return replace(next(files.blocks()).select(np.arange(0)), locate=name_row), files.parts[0]


def _file_blocks(start: int, part: FilePart) -> Iterator[Block]:
    _keep_polars_to_the_worker()
    return (block for block, _ in part.read(start))


def _keep_polars_to_the_worker() -> None:
    """Polars sizes its pool when it is first imported: for the whole machine, unless it is told the worker's share."""
    from distributed import get_worker

    os.environ.setdefault("POLARS_MAX_THREADS", str(get_worker().state.nthreads))
