"""Sources that are read block by block: files, and iterables of frames."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Any

from linreg.errors import InputError, InputTypeError
from linreg.sources.block import Block, Schema, Summary
from linreg.sources.columns import Choice, Request, choose_columns, find_column
from linreg.sources.frames import Frame, as_frame, make_block
from linreg.sources.levels import check_levels
from linreg.tables.cells import Kind
from linreg.tables.table import Table

if TYPE_CHECKING:
    import polars as pl

    from linreg.tables.chunk import Reader

Kept = dict[str, "pl.Series"]


class Stream(ABC):
    """A source whose blocks come one after another, in this process."""

    choice: Choice
    rereadable: bool
    _started = False
    _rows: int | None = None

    @property
    def schema(self) -> Schema:
        return self.choice.schema

    def reduce(self, summarise: Callable[[Block], Summary], merge: Callable[[Summary, Summary], Summary]) -> Summary:
        return functools.reduce(merge, map(summarise, self.blocks()))

    def blocks(self) -> Iterator[Block]:
        if self._started and not self.rereadable:
            raise InputError("this needs a second pass, but a pipe or an iterator can be read only once")
        self._started = True
        rows = 0
        for block in check_levels(self._read(), self.choice.guessed):
            rows += block.count
            yield block
        if self._rows not in (None, rows):
            raise InputError(f"the input had {self._rows:,} rows at first and {rows:,} when it was read again")
        self._rows = rows

    def numbered(self) -> Stream:
        return self

    @abstractmethod
    def _read(self) -> Iterator[Block]: ...


class Frames(Stream):
    """Frames with the same columns."""

    def __init__(self, first: Any, rest: Iterator[Any], again: Iterable[Any] | None, request: Request) -> None:
        self.choice = _frame_of(first).choose(request)
        self.rereadable = again is not None
        self._next_pass: Iterable[Any] = chain([first], rest)
        self._again = () if again is None else again

    def _read(self) -> Iterator[Block]:
        frames, self._next_pass = self._next_pass, self._again
        start = 0
        for frame in map(_frame_of, frames):
            yield frame.to_block(self.choice, start)
            start += frame.count


def _frame_of(item: Any) -> Frame:
    if (frame := as_frame(item)) is None:
        raise InputTypeError(f"an iterable X must yield frames or paths, not {type(item).__name__}")
    return frame


@dataclass(frozen=True)
class FilePart:
    """One file of a list. It pickles, so that it can be read where the file is."""

    path: str
    table: Table
    choice: Choice
    marks: frozenset[str]
    """The decimal marks that the first file was seen to use."""

    def read(
        self, start: int = 0, keep: Sequence[str] = (), reader: Reader | None = None
    ) -> Iterator[tuple[Block, Kept]]:
        """Each block, with the columns in `keep` as the file has them."""
        reader = reader or _open(self.path, self.table, self.marks)
        choice, own = self.choice, self.choice.find_in(reader.kinds, reader.name)
        choice.refuse_new_columns(reader.kinds, reader.name)
        kept = [find_column(name, reader.kinds, reader.name) for name in keep]
        as_numbers, as_labels = [own[name] for name in choice.numbers], [own[name] for name in choice.labels]
        for chunk in reader.chunks(as_numbers, [*as_labels, *kept], choice.predicting):
            numbers = {name: chunk.numbers[own[name]] for name in choice.numbers}
            labels = {name: chunk.labels[own[name]] for name in choice.labels}
            count = len(chunk.places.numbers)
            block = make_block(numbers, labels, choice, count, start, replace(chunk.places, start=start))
            yield block, {name: chunk.labels[name] for name in kept}
            start += count


class Files(Stream):
    """The files of a `Table`. The first one with rows decides what the columns are."""

    def __init__(self, table: Table, request: Request) -> None:
        from linreg.tables.files import is_rereadable

        self.table = table
        for skipped, path in enumerate(table.paths):  # noqa: B007
            reader = _open(path, table)
            if any(kind is not Kind.EMPTY for kind in reader.kinds.values()):
                break
        self._first: Reader | None = reader
        self.short = reader.short and len(table.paths) == 1
        self.rereadable = all(map(is_rereadable, table.paths))
        self.choice = choose_columns(reader.kinds, replace(request, ignore=table.ignore), reader.name, reader.epsilons)
        self.parts = [FilePart(path, table, self.choice, reader.marks) for path in table.paths[skipped:]]

    def read(self, keep: Sequence[str] = ()) -> Iterator[tuple[Block, Kept]]:
        """Each block, with the columns in `keep` as the file has them."""
        start = 0
        for part in self.parts:
            reader, self._first = self._first, None
            for block, kept in part.read(start, keep, reader):
                yield block, kept
                start += block.count

    def _read(self) -> Iterator[Block]:
        return (block for block, _ in self.read())


def _open(path: str, table: Table, marks: frozenset[str] = frozenset()) -> Reader:
    # Imported here because frames of other libraries have no need of Polars.
    from linreg.tables.files import open_file

    return open_file(path, table, marks)
