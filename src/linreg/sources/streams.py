"""Sources that are read block by block: files, and iterables of frames."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import narwhals as nw

from linreg.errors import InputError, InputTypeError
from linreg.sources.block import Block, Schema, Summary
from linreg.sources.columns import Choice, Request, choose_columns, find_column
from linreg.sources.frames import Frame, as_frame, make_block
from linreg.sources.levels import check_levels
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

    @property
    def schema(self) -> Schema:
        return self.choice.schema

    def reduce(self, summarise: Callable[[Block], Summary], merge: Callable[[Summary, Summary], Summary]) -> Summary:
        return functools.reduce(merge, map(summarise, self.blocks()))

    def blocks(self) -> Iterator[Block]:
        if self._started and not self.rereadable:
            raise InputError("this needs a second pass, but a pipe or an iterator can be read only once")
        self._started = True
        return check_levels(self._read(), self.choice.guessed)

    def numbered(self) -> Stream:
        return self

    @abstractmethod
    def _read(self) -> Iterator[Block]: ...


class Frames(Stream):
    """Frames with the same columns."""

    def __init__(self, frames: Iterable[Any], request: Request) -> None:
        self.rereadable = not isinstance(frames, Iterator)
        items = iter(frames)
        first = next(items)
        self._frames = frames if self.rereadable else chain([first], items)
        self.choice = _frame_of(first).choose(request)

    def _read(self) -> Iterator[Block]:
        start = 0
        for frame in map(_frame_of, self._frames):
            yield frame.to_block(self.choice, start)
            start += frame.count


def _frame_of(item: Any) -> Frame:
    if (frame := as_frame(item)) is None:
        raise InputTypeError(f"an iterable X must yield frames or paths, not {type(item).__name__}")
    return Frame(frame)


@dataclass(frozen=True)
class FilePart:
    """One file of a list. It pickles, so that it can be read where the file is."""

    path: str
    table: Table
    choice: Choice

    def read(
        self, start: int = 0, keep: Sequence[str] = (), reader: Reader | None = None
    ) -> Iterator[tuple[Block, Kept]]:
        """Each block, with the columns in `keep` as the file has them."""
        reader = reader or _open(self.path, self.table, look_further=False)
        choice, own = self.choice, self.choice.find_in(reader.kinds, reader.name)
        choice.refuse_new_columns(reader.kinds, reader.name)
        kept = [find_column(name, reader.kinds, reader.name) for name in keep]
        as_numbers, as_labels = [own[name] for name in choice.numbers], [own[name] for name in choice.labels]
        for chunk in reader.chunks(as_numbers, [*as_labels, *kept]):
            numbers = {name: nw.from_native(chunk.numbers[own[name]], series_only=True) for name in choice.numbers}
            labels = {name: nw.from_native(chunk.labels[own[name]], series_only=True) for name in choice.labels}
            count = len(chunk.places.numbers)
            block = make_block(numbers, labels, choice, count, start, replace(chunk.places, start=start))
            yield block, {name: chunk.labels[name] for name in kept}
            start += count


class Files(Stream):
    """The files of a `Table`. The first one decides what the columns are."""

    def __init__(self, table: Table, request: Request) -> None:
        from linreg.tables.files import is_rereadable

        self.table = table
        reader = _open(table.paths[0], table, look_further=True)
        self._first: Reader | None = reader
        self.short = reader.short and len(table.paths) == 1
        self.rereadable = all(map(is_rereadable, table.paths))
        self.choice = choose_columns(reader.kinds, replace(request, ignore=table.ignore), reader.name, reader.epsilons)
        self.parts = [FilePart(path, table, self.choice) for path in table.paths]

    def read(self, keep: Sequence[str] = ()) -> Iterator[tuple[Block, Kept]]:
        """Each block, with the columns in `keep` as the file has them."""
        start = 0
        for position, part in enumerate(self.parts):
            reader, self._first = self._first, None
            reader = reader or _open(part.path, self.table, look_further=position == 0)
            for block, kept in part.read(start, keep, reader):
                yield block, kept
                start += block.count

    def _read(self) -> Iterator[Block]:
        return (block for block, _ in self.read())


def _open(path: str, table: Table, *, look_further: bool) -> Reader:
    # Imported here because frames of other libraries have no need of Polars.
    from linreg.tables.files import open_file

    return open_file(path, table, look_further=look_further)
