"""Read delimited text: find what its columns hold, and then hand them over in chunks."""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

import polars as pl

from linreg.errors import InputError
from linreg.kernels.threads import read_ahead
from linreg.tables.cells import FLAGS, PADDING, Kind, count_values, find_kind, find_styles, is_number, is_unnamed
from linreg.tables.chunk import Chunk, Places, Reader
from linreg.tables.layout import LAYOUT_ROWS, find_layout, split_rows
from linreg.tables.numbers import parse_numbers
from linreg.tables.pieces import Pieces
from linreg.tables.splitter import Splitter, decode
from linreg.tables.table import Table
from linreg.tables.totals import TotalsCheck

# The cells that decide what each column holds. They are looked at one by one, in Python.
SAMPLE_CELLS = 10_000
SAMPLE_LINES = 2_000


class TextReader:
    """Delimited text, whose layout and kinds of column are found in its first piece."""

    def __init__(
        self, pieces: Pieces, table: Table, marks: frozenset[str], name: str, unit: str = "line", ahead: bool = False
    ) -> None:
        """With `ahead`, reading, splitting and the caller's work each have a thread, on successive pieces."""

        def locate(line: int) -> str:
            return f"{unit} {line} of {name}"

        self.name, self.marks, self._decimal = name, marks, table.decimal
        self.epsilons: dict[str, float] = {}
        head, self.short = next(pieces)
        self._ahead = ahead and not self.short
        lines = list(islice(io.BytesIO(head), min(table.header or 0, len(head)) + SAMPLE_LINES))
        text = [decode(line, number, locate) for number, line in enumerate(lines, 1)]
        self._layout = layout = find_layout(text, table.separator, table.header, locate)
        self._pieces = chain([(head[sum(map(len, lines[: layout.skipped])) :], self.short)], pieces)

        columns = _unique_names(layout.names)
        rows = islice(split_rows(text[layout.skipped :], layout.separator), max(SAMPLE_CELLS // len(columns), 20))
        sample = [row.cells for row in rows if len(row.cells) == len(columns)]
        self._values = {column: count_values(row[j] for row in sample) for j, column in enumerate(columns)}
        quotes_text = _quotes_all_text(self._values.values(), "".join(text))
        self._splitter = Splitter(layout.separator, columns, quotes_text, unit, name)
        self._describe()

    def _describe(self) -> None:
        values, counts = self._values, Counter(self._layout.names)
        styles, self.marks = find_styles(list(values.values()), self._decimal, self.marks, self._layout.separator)
        self._styles = dict(zip(values, styles, strict=True))
        self.kinds: dict[str, Kind] = {}
        for name, column in zip(self._layout.names, values, strict=True):
            if is_unnamed(name):
                if values[column]:
                    self.kinds[column] = Kind.UNNAMED
            elif name == column:
                self.kinds[name] = Kind.REPEATED if counts[name] > 1 else find_kind(name, values[name])

    def look_further(self, reopen: Callable[[], Reader] | None) -> None:
        """Find out what the columns hold that are empty in the first rows."""
        empty = [name for name, kind in self.kinds.items() if kind is Kind.EMPTY]
        if not empty:
            return
        head = next(self._pieces)
        self._pieces = chain([head], self._pieces)
        further = reopen().chunks([], empty, True) if reopen else self._read(iter([head]), [], empty, True)
        for chunk in further:
            for name in empty:
                distinct = chunk.labels[name].drop_nulls().unique(maintain_order=True).head(LAYOUT_ROWS)
                self._values[name] = count_values(distinct.str.strip_chars(PADDING))
            if not (empty := [name for name in empty if not self._values[name]]):
                break
        self._describe()
        if not reopen and not self.short:
            # A pipe cannot be searched to its end, and the column must not be lost if it fills later.
            self.kinds.update(dict.fromkeys(empty, Kind.NUMBER))

    def chunks(self, numbers: Sequence[str], labels: Sequence[str], every_row: bool = False) -> Iterator[Chunk]:
        return self._read(self._pieces, numbers, labels, every_row)

    def _read(self, pieces: Pieces, numbers: Sequence[str], labels: Sequence[str], every_row: bool) -> Iterator[Chunk]:
        styles = {name: self._styles[name] for name in numbers}
        totals = TotalsCheck(len(styles))
        typed = {name: styles[name] for name in styles.keys() - labels}
        pieces = read_ahead(pieces) if self._ahead else pieces
        split = self._splitter.split(pieces, self._layout.skipped + 1, typed, every_row)
        for cells, places in read_ahead(split) if self._ahead else split:
            self._refuse_late_column(cells, places)
            parsed = parse_numbers(cells, styles, places)
            if not every_row:
                totals.add(cells, list(parsed.values()), places)
            yield Chunk(parsed, {name: cells[name] for name in labels}, places)
        totals.finish()

    def _refuse_late_column(self, cells: pl.DataFrame, places: Places) -> None:
        """Without a header, a column that starts empty got no name. It must not be lost if it fills."""
        for column, name in zip(cells, self._layout.names, strict=True) if not self._layout.headed else ():
            if not name and len(rows := (column.str.strip_chars(PADDING) != "").arg_true()):
                raise InputError(f"{places(rows[0])} fills {column.name}, which was empty; give the file a header")


def _quotes_all_text(columns: Iterable[Counter[str]], text: str) -> bool:
    words = [
        cell for values in columns for cell in islice(values, 3) if not is_number(cell) and cell.lower() not in FLAGS
    ]
    return text.startswith('"') and bool(words) and all(f'{word}"' in text for word in words[:30])


def _unique_names(names: list[str]) -> list[str]:
    """Columns without a name of their own go by their position."""
    unique: dict[str, None] = {}
    given = set(names)
    for position, name in enumerate(names, 1):
        if not name or name in unique:
            name = f"column {position}"
            while name in given:
                name += "'"
        unique[name] = None
    return list(unique)
