"""Read delimited text.

Polars splits each piece of the file. Where it cannot, or where its result could hide a fault,
Python's csv module splits that piece again, with the number of each line at hand.
"""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice

import polars as pl

from linreg.errors import InputError
from linreg.tables.cells import PADDING, Kind, Style, count_values, find_kind, find_styles, is_unnamed
from linreg.tables.chunk import Chunk, Places
from linreg.tables.layout import ALIGNED, LAYOUT_ROWS, find_layout, split_rows
from linreg.tables.numbers import TotalsCheck, parse_numbers
from linreg.tables.pieces import count_byte
from linreg.tables.table import Table, option

# The cells that decide what each column holds. They are looked at one by one, in Python.
SAMPLE_CELLS = 10_000
SAMPLE_LINES = 2_000

Pieces = Iterator[tuple[bytes, bool]]


class TextReader:
    """Delimited text, whose layout and kinds of column are found in its first piece."""

    def __init__(self, pieces: Pieces, table: Table, name: str, unit: str = "line") -> None:
        self.name, self._unit = name, unit
        self.epsilons: dict[str, float] = {}
        head, self.short = next(pieces)
        lines = list(islice(io.BytesIO(head), (table.header or 0) + SAMPLE_LINES))
        text = [self._decode(line, number) for number, line in enumerate(lines, 1)]
        self._separator, names, self._skipped = find_layout(text, table.separator, table.header, self._locate)
        self._pieces = chain([(head[sum(map(len, lines[: self._skipped])) :], self.short)], pieces)
        self._columns = _unique_names(names)

        rows = islice(split_rows(text[self._skipped :], self._separator), max(SAMPLE_CELLS // len(names), 20))
        sample = [row.cells for row in rows if len(row.cells) == len(names)]
        self._values = {name: count_values(row[j] for row in sample) for j, name in enumerate(self._columns)}
        self._decimal, self._names = table.decimal, names
        self._describe()

    def _describe(self) -> None:
        values, counts = self._values, Counter(self._names)
        self._styles = dict(zip(values, find_styles(list(values.values()), self._decimal), strict=True))
        self.kinds: dict[str, Kind] = {}
        for name, column in zip(self._names, self._columns, strict=True):
            if is_unnamed(name):
                if values[column]:
                    self.kinds[column] = Kind.UNNAMED
            elif name == column:
                self.kinds[name] = Kind.REPEATED if counts[name] > 1 else find_kind(name, values[name])

    def look_further(self, reopen: Callable[[], TextReader] | None) -> None:
        """Find out what the columns hold that are empty in the first rows."""
        empty = [name for name, kind in self.kinds.items() if kind is Kind.EMPTY]
        if not empty:
            return
        head = next(self._pieces)
        self._pieces = chain([head], self._pieces)
        for cells, _ in self._split_all(reopen()._pieces if reopen else iter([head]), []):
            for name in empty:
                distinct = cells[name].drop_nulls().unique(maintain_order=True).head(LAYOUT_ROWS)
                self._values[name] = count_values(distinct.str.strip_chars(PADDING))
            if not (empty := [name for name in empty if not self._values[name]]):
                break
        self._describe()
        if not reopen and not self.short:
            # A pipe cannot be searched to its end, and the column must not be lost if it fills later.
            self.kinds.update(dict.fromkeys(empty, Kind.NUMBER))

    def chunks(self, numbers: Sequence[str], labels: Sequence[str]) -> Iterator[Chunk]:
        styles = {name: self._styles[name] for name in numbers}
        totals = TotalsCheck(len(styles))
        for cells, places in self._split_all(self._pieces, [name for name in styles if name not in labels]):
            parsed = parse_numbers(cells, styles, places)
            totals.add(cells, list(parsed.values()), places)
            yield Chunk(parsed, {name: cells[name] for name in labels}, places)
        totals.finish()

    def _split_all(self, pieces: Pieces, numbers: list[str]) -> Iterator[tuple[pl.DataFrame, Places]]:
        """The cells of each piece. Polars parses `numbers` by itself for as long as they are all plain."""
        line = self._skipped + 1
        for piece, _ in pieces:
            cells = self._split_quickly(piece, numbers) if numbers else None
            if cells is None:
                numbers = []
                cells = self._split_quickly(piece, numbers)
            if cells is None:
                yield self._split_carefully(piece, line)
                line += count_byte(piece, "\n")
            else:
                yield _without_empty_rows(cells, Places(self._unit, self.name, range(line, line + len(cells))))
                line += len(cells)

    def _split_quickly(self, piece: bytes, numbers: list[str]) -> pl.DataFrame | None:
        """One row for each line, or None unless each has exactly the header's number of fields."""
        # Under decimal_comma Polars also takes points, which may mark thousands.
        comma = b"." not in piece and all(self._styles[name].decimal == "," for name in numbers)
        plain = {name for name in numbers if comma or self._styles[name] in (Style("."), Style(".", True))}
        schema = {name: pl.Float64 if name in plain else pl.String for name in self._columns}
        try:
            cells = pl.read_csv(piece, has_header=False, separator=self._separator, schema=schema, decimal_comma=comma)
        except (pl.exceptions.PolarsError, OSError):
            return None
        return cells if self._is_faithful(cells, piece) else None

    def _is_faithful(self, cells: pl.DataFrame, piece: bytes) -> bool:
        text = [column for column in cells if column.dtype == pl.String]
        quoted = b'"' in piece
        if quoted and (
            len(cells) != count_byte(piece, "\n")
            # Polars does not see a quote that follows a space.
            or any(column.str.contains('^ +"').any() for column in text)
        ):
            return False
        if self._separator == ALIGNED:
            return b"\t" not in piece and not any(column.has_nulls() for column in cells)
        if not cells[self._columns[-1]].has_nulls():
            return True
        # Polars fills up short rows without a word.
        inside = sum(column.str.count_matches(self._separator, literal=True).sum() for column in text if quoted)
        return count_byte(piece, self._separator) - inside == len(cells) * (cells.width - 1)

    def _split_carefully(self, piece: bytes, line: int) -> tuple[pl.DataFrame, Places]:
        # An open quote would swallow this last row, with the rest of the piece.
        text = self._decode(piece, line) + "end"
        *rows, end = split_rows(io.StringIO(text, newline="\n"), self._separator, line)
        for row in rows:
            if len(row.cells) != len(self._columns):
                raise InputError(
                    f"{self._locate(row.line)} has {len(row.cells)} fields where the table has "
                    f"{len(self._columns)}; delete it if it is a note, give every column a cell, "
                    f"and put quotes around text that holds the separator {self._separator!r}"
                )
        if end.cells != ["end"]:
            place = self._locate(rows[-1].line + 1 if rows else line)
            raise InputError(f"a quote at or just after {place} is never closed; close or delete it")
        schema = dict.fromkeys(self._columns, pl.String)
        cells = pl.DataFrame([row.cells for row in rows], schema, orient="row")
        return cells, Places(self._unit, self.name, [row.line for row in rows])

    def _decode(self, text: bytes, line: int) -> str:
        try:
            return text.decode()
        except UnicodeDecodeError as error:
            place = self._locate(line + text.count(b"\n", 0, error.start))
            raise InputError(
                f"{place} is not UTF-8 text; save the file as UTF-8, or name its encoding, "
                f"such as utf-16 or {option('encoding', 'cp1252')}"
            ) from None

    def _locate(self, line: int) -> str:
        return f"{self._unit} {line} of {self.name}"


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


def _without_empty_rows(cells: pl.DataFrame, places: Places) -> tuple[pl.DataFrame, Places]:
    empty = pl.repeat(True, len(cells), eager=True)
    for column in sorted(cells, key=lambda column: column.dtype == pl.String):
        empty &= column.str.strip_chars(PADDING).fill_null("") == "" if column.dtype == pl.String else column.is_null()
        if not empty.any():
            return cells, places
    lines = [places.numbers[row] for row in (~empty).arg_true()]
    return cells.filter(~empty), Places(places.unit, places.file, lines)
