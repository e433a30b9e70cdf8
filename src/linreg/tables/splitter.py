"""Split pieces of delimited text into cells.

Polars splits each piece. Where it cannot, or where its result could hide a fault,
Python's csv module splits that piece again, with the number of each line at hand.
"""

from __future__ import annotations

import io
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from linreg.errors import InputError
from linreg.tables.cells import PADDING, Style, is_number
from linreg.tables.chunk import Places
from linreg.tables.layout import ALIGNED, Locate, Row, split_rows
from linreg.tables.pieces import Pieces, count_byte, count_empty_lines, with_single_spaces
from linreg.tables.table import option


@dataclass(frozen=True)
class Splitter:
    separator: str
    columns: list[str]
    quotes_text: bool
    """Whether all text is in quotes, as R writes it, so that a bare NA is missing in a text column too."""
    unit: str
    name: str

    def locate(self, line: int) -> str:
        return f"{self.unit} {line} of {self.name}"

    def split(
        self, pieces: Pieces, line: int, numbers: dict[str, Style], keep_empty: bool
    ) -> Iterator[tuple[pl.DataFrame, Places]]:
        """The cells of each piece, from `line` on. Polars parses `numbers` for as long as they are all plain.

        With `keep_empty`, a row of empty cells counts unless it is at the end, and a blank line is one only in
        a table of one column.
        """
        for piece, last in pieces:
            if self.separator == ALIGNED and b'"' not in piece:
                piece = with_single_spaces(piece)
            cells = self._split_quickly(piece, numbers) if numbers else None
            if cells is None:
                numbers = {}
                cells = self._split_quickly(piece, numbers)
            lines = 0 if cells is None else len(cells)
            if cells is not None:
                cells, places = _without_empty_rows(cells, Places(self.unit, self.name, range(line, line + lines)))
            if cells is None or (keep_empty and len(cells) < lines):
                cells, places = self._split_carefully(piece, line, keep_empty, last)
                lines = count_byte(piece, "\n")
            line += lines
            if self.quotes_text and b'"NA"' not in piece:
                cells = cells.with_columns(pl.col(pl.String).replace("NA", None))
            yield cells, places

    def _split_quickly(self, piece: bytes, numbers: dict[str, Style]) -> pl.DataFrame | None:
        """One row for each line, or None unless each has exactly the header's number of fields."""
        # Under decimal_comma Polars also takes points, which may mark thousands.
        comma = b"." not in piece and all(style.decimal == "," for style in numbers.values())
        plain = {name for name, style in numbers.items() if (comma or style.decimal == ".") and not style.flags}
        schema = {name: pl.Float64 if name in plain else pl.String for name in self.columns}
        try:
            cells = pl.read_csv(piece, has_header=False, separator=self.separator, schema=schema, decimal_comma=comma)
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
        if self.separator == ALIGNED:
            return b"\t" not in piece and not any(column.has_nulls() for column in cells)
        if not cells[self.columns[-1]].has_nulls():
            return True
        # Polars fills up short rows without a word.
        inside = sum(column.str.count_matches(self.separator, literal=True).sum() for column in text if quoted)
        lacking = len(cells) * (cells.width - 1) - (count_byte(piece, self.separator) - inside)
        return not lacking or lacking == count_empty_lines(piece) * (cells.width - 1)

    def _split_carefully(self, piece: bytes, line: int, keep_empty: bool, last: bool) -> tuple[pl.DataFrame, Places]:
        # An open quote would swallow this last row, with the rest of the piece.
        text = decode(piece, line, self.locate) + "end"
        empty_width = len(self.columns) if keep_empty else None
        *rows, end = split_rows(io.StringIO(text, newline="\n"), self.separator, line, empty_width)
        for previous, row in zip([line - 1, *(row.line for row in rows)], rows, strict=False):
            if len(row.cells) != len(self.columns) or row.line > previous + 1:
                self._check_row(row)
        if end.cells != ["end"]:
            place = self.locate(rows[-1].line + 1 if rows else line)
            raise InputError(f"a quote at or just after {place} is never closed; close or delete it")
        while last and rows and not any(rows[-1].cells) and (len(self.columns) > 1 or piece == b"\n"):
            rows.pop()
        schema = dict.fromkeys(self.columns, pl.String)
        cells = pl.DataFrame([row.cells for row in rows], schema, orient="row")
        return cells, Places(self.unit, self.name, [row.line for row in rows])

    def _check_row(self, row: Row) -> None:
        width, separator = len(self.columns), self.separator
        place = self.locate(row.line - sum(cell.count("\n") for cell in row.cells))
        if len(row.cells) != width:
            raise InputError(
                f"{place} has {len(row.cells)} field(s) where the table has {width}; delete it if it is a note, "
                f"give every column a cell, and put quotes around text that holds the separator {separator!r}"
                + ("; if tabs only align the columns, give --separator space" if separator == "\t" else "")
            )
        for cell in row.cells:
            # Two stray quotes, such as ditto marks, make one cell of the rows between them.
            fields = cell.replace("\n", separator).split(separator)
            if "\n" in cell and cell.count(separator) == cell.count("\n") * (width - 1) and any(map(is_number, fields)):
                raise InputError(f"a quote near {place} runs on into the next rows; close or delete it")


def decode(text: bytes, line: int, locate: Locate) -> str:
    try:
        return text.decode()
    except UnicodeDecodeError as error:
        place = locate(line + text.count(b"\n", 0, error.start))
        raise InputError(
            f"{place} is not UTF-8 text; save the file as UTF-8, or name its encoding, "
            f"such as utf-16 or {option('encoding', 'cp1252')}"
        ) from None


def _without_empty_rows(cells: pl.DataFrame, places: Places) -> tuple[pl.DataFrame, Places]:
    if any(column.dtype != pl.String and not column.has_nulls() for column in cells):
        return cells, places
    empty = pl.repeat(True, len(cells), eager=True)
    for column in sorted(cells, key=lambda column: column.dtype == pl.String):
        empty &= column.str.strip_chars(PADDING).fill_null("") == "" if column.dtype == pl.String else column.is_null()
        if not empty.any():
            return cells, places
    lines = [places.numbers[row] for row in (~empty).arg_true()]
    return cells.filter(~empty), Places(places.unit, places.file, lines)
