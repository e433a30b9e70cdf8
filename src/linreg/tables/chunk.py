"""What the reader of every format offers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    import polars as pl

    from linreg.tables.cells import Kind


@dataclass(frozen=True)
class Places:
    """Says where a row is, such as "line 7 of a.csv"."""

    unit: str
    file: str
    numbers: Sequence[int]
    start: int = 0
    """The position of the row that has the first of `numbers`."""

    def __call__(self, position: int) -> str:
        return f"{self.unit} {self.numbers[position - self.start]} of {self.file}"


class Chunk(NamedTuple):
    """Some rows of a file. A column may be asked for in both forms."""

    numbers: dict[str, pl.Series]
    labels: dict[str, pl.Series]
    places: Places


class Reader(Protocol):
    """One open file."""

    name: str
    kinds: dict[str, Kind]
    """Every column, in the file's order."""
    epsilons: dict[str, float]
    """The relative rounding of the columns that are coarser than float64."""
    marks: frozenset[str]
    """The decimal marks that it is known to use."""
    short: bool
    """Whether it has only one chunk."""

    def chunks(self, numbers: Sequence[str], labels: Sequence[str], every_row: bool = False) -> Iterator[Chunk]:
        """Read those columns, once. There is at least one chunk.

        `every_row` is for results that must line up with the rows: one of empty cells counts, as does one of totals.
        """
