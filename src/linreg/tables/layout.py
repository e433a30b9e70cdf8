"""Find a table's separator and header from its first lines."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from linreg.errors import InputError
from linreg.limits import MAX_TABLE_COLUMNS
from linreg.tables.cells import PADDING, count_values, is_missing, is_number, mostly_numbers
from linreg.tables.table import option

ALIGNED = " "
# On a tie the earlier one wins: commas also turn up inside numbers and text.
SEPARATORS = "\t;|,"
# Enough to see past any title to the shape of the rows.
LAYOUT_ROWS = 200
# A line drawn above or below a header, as in Markdown or a database's output.
_RULE = re.compile(r"(?=.*(?:---|===))[-=+|:,;\s]+")

Locate = Callable[[int], str]


class Row(NamedTuple):
    line: int
    """The number of its last line, as a quoted cell may hold line breaks."""
    cells: list[str]


class Layout(NamedTuple):
    separator: str
    names: list[str]
    """One for each field of a row, and empty where the header has none."""
    skipped: int
    """The number of lines above the data."""
    headed: bool


def split_rows(
    lines: Iterable[str], separator: str, first_line: int = 1, empty_width: int | None = None
) -> Iterator[Row]:
    """The rows that hold anything or have `empty_width` cells, without the padding around their cells."""
    # Lines have a limit of their own.
    csv.field_size_limit(2**31 - 1)
    if separator == ALIGNED:
        lines = (line.replace("\t", " ").strip(PADDING) + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for fields in reader:
        cells = [field.strip(PADDING) for field in fields] or [""]
        if any(cells) or len(cells) == empty_width:
            yield Row(first_line - 1 + reader.line_num, cells)


def find_layout(lines: Sequence[str], separator: str | None, header: int | None, locate: Locate) -> Layout:
    """Work out whatever of `separator` and `header` is not given."""
    above = header - 1 if header else 0
    if not above and lines and lines[0].lower().startswith("sep=") and len(lines[0].rstrip("\r\n")) == 5:
        # Excel's own hint.
        above, separator = 1, separator or (lines[0][4] if lines[0][4].isascii() else None)
    rules = {number for number, line in enumerate(lines, 1) if _RULE.fullmatch(line)}
    lines = ["\n" if number in rules else line for number, line in enumerate(lines, 1)][above:]
    separator = separator or _find_separator(lines)
    rows = list(islice(split_rows(lines, separator, above + 1), LAYOUT_ROWS))
    if not rows:
        raise InputError(f"there is no table at {locate(above + 1)}: the file is empty or ends before it")
    width = _usual_width(rows)
    if width > MAX_TABLE_COLUMNS:
        raise InputError(f"{locate(rows[-1].line)} has {width:,} fields, and the limit is {MAX_TABLE_COLUMNS:,}")
    if separator == ALIGNED:
        # NumPy writes its header as a comment.
        rows = [Row(n, cells[1:] if cells[0] == "#" and len(cells) == width + 1 else cells) for n, cells in rows]
    shape = _Shape(rows, width)
    names = rows[0] if header else None if header == 0 else shape.find_header(locate)
    if names is None:
        titles = shape.count_titles(locate, sure=header == 0)
        numbered = iter(range(width))
        generated = [f"x{next(numbered)}" if column in shape.filled else "" for column in range(width)]
        return Layout(separator, generated, rows[titles - 1].line if titles else above, False)
    data = [row for row in rows if row.line > names.line]
    return Layout(separator, _align_names(names, data), names.line + (names.line + 1 in rules), True)


def _usual_width(rows: Sequence[Row]) -> int:
    """The number of fields in the rows that hold most cells, so that short titles count for little."""
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width] > 1, width * counts[width]), default=0)


def _find_separator(lines: Sequence[str]) -> str:
    regular, numeric = {}, {}
    for separator in SEPARATORS + ALIGNED:
        rows = list(islice(split_rows(lines, separator), LAYOUT_ROWS))
        width = _usual_width(rows)
        usual = [row.cells for row in rows if len(row.cells) == width > 1]
        regular[separator] = len(usual)
        cells = [cell for row in usual[len(usual) // 2 :][-10:] for cell in row[:100] if cell]
        numeric[separator] = sum(map(is_number, cells)) / max(len(cells), 1)
    best = max(SEPARATORS, key=regular.__getitem__)
    if numeric[ALIGNED] and regular[ALIGNED] > 2 * regular[best]:
        return ALIGNED
    if not regular[best]:
        return ","
    # Spaces also turn up in text and beside other separators, so they have to bring out more numbers.
    return ALIGNED if regular[ALIGNED] >= regular[best] and numeric[ALIGNED] > numeric[best] else best


class _Shape:
    """Tells headers and titles from data, by where the later rows have their numbers."""

    def __init__(self, rows: list[Row], width: int) -> None:
        self.rows, self.width = rows, width
        usual = [row.cells for row in rows if len(row.cells) == width]
        self.filled = {column for column in range(width) if any(cells[column] for cells in usual)}
        later = usual[len(usual) // 2 :][-20:]
        self.numeric = [j for j in range(width) if mostly_numbers(count_values(cells[j] for cells in later))]

    def _numeric_cells(self, row: Row) -> tuple[list[str], list[str]]:
        """The numbers and the words that a row has in the numeric columns."""
        # A header that is one field short lacks the first: R writes no name above its row names.
        cells = [""] * (len(row.cells) == self.width - 1) + row.cells
        found = [cells[j] for j in self.numeric if j < len(cells) and not is_missing(cells[j])]
        return [cell for cell in found if is_number(cell)], [cell for cell in found if not is_number(cell)]

    def _is_data(self, position: int) -> bool:
        row, *below = self.rows[position : position + 2]
        if below and not row.cells[-1] and all(below[0].cells) and not self._numeric_cells(below[0])[0]:
            # Figures above the header, such as the numbers of rows and columns.
            return False
        return len(row.cells) == self.width and 2 * len(self._numeric_cells(row)[0]) > len(self.numeric)

    def _count_names(self, row: Row) -> int:
        """The distinct names of a row that could be the header, apart from the first column's."""
        cells = _without_empty_end(row.cells)
        numbers, words = self._numeric_cells(row)
        if not len(cells) <= self.width <= len(row.cells) + 1 + (self.width - 1 - max(self.filled)):
            return -1
        names = set(cells[len(row.cells) >= self.width :]) - {"", cells[0] if len(row.cells) >= self.width else ""}
        worded = len(words) >= max(len(numbers), 1) or not self.numeric
        return len(names) if worded and 2 * sum(map(bool, cells)) >= len(self.filled) else -1

    def find_header(self, locate: Locate) -> Row | None:
        """The row with most names above the first complete row of data."""
        first = next((i for i in range(len(self.rows)) if self._is_data(i)), len(self.rows))
        lines = {row.line for row in self.rows}
        candidates = [row for row in self.rows[:first] if self._count_names(row) >= 0]
        if candidates and not self.numeric:
            return next((row for row in candidates if all(row.cells[1:])), candidates[0])
        if candidates:
            # A figure in a row, or an empty line below it, marks it as a title.
            return max(
                candidates,
                key=lambda row: (self._count_names(row), not self._numeric_cells(row)[0], row.line + 1 in lines),
            )
        return self._numbered_header(self.rows[first:], locate) if first + 1 < len(self.rows) else None

    def _numbered_header(self, rows: list[Row], locate: Locate) -> Row | None:
        """A first row of mostly numbers, if these are names: years, wavelengths or pandas' 0, 1, 2."""
        numbers, words = self._numeric_cells(rows[0])
        from_zero = numbers == [str(position) for position in range(len(numbers))]
        if from_zero and (words or (not rows[0].cells[0] and 0 in self.filled)):
            return rows[0]
        positions = from_zero and len(numbers) > 2 and not "".join(rows[1].cells).isdecimal()
        series = _is_series(numbers) and not _is_series(self._numeric_cells(rows[1])[0])
        if words and series:
            return rows[0]
        if words or series or positions:
            raise _unclear_header(rows[0], locate, "could be column names or data")
        return None

    def count_titles(self, locate: Locate, *, sure: bool) -> int:
        """The number of rows above the data of a table without a header."""
        for position, row in enumerate(self.rows):
            numbers, words = self._numeric_cells(row)
            full = len(row.cells) == self.width
            if all(map(is_number, row.cells)) or (full and (numbers or not words) and row.cells[0][:1] != "#"):
                return position
            if not (sure or row.cells[0].startswith("#") or sum(map(bool, row.cells)) == 1):
                fault = f"has {len(row.cells)} fields above rows of {self.width}; quote names that hold spaces"
                raise _unclear_header(row, locate, fault)
        return 0


def _is_series(numbers: list[str]) -> bool:
    """Whether these are years in order, or many whole numbers at even steps."""
    if len(numbers) < 2 or not all(cell.isdecimal() and len(cell) < 9 for cell in numbers):
        return False
    values = list(map(int, numbers))
    steps = {later - earlier for earlier, later in pairwise(values)}
    years = all(1900 <= value <= 2100 for value in values)
    return (min(steps) > 0 or max(steps) < 0) and (years or (len(steps) == 1 and len(values) > 5))


def _unclear_header(row: Row, locate: Locate, fault: str) -> InputError:
    return InputError(
        f"{locate(row.line)} {fault}: give {option('header', row.line)} if it names the columns, "
        "or --header 0 if no line does"
    )


def _without_empty_end(cells: list[str]) -> list[str]:
    return cells[: max((column + 1 for column, cell in enumerate(cells) if cell), default=0)]


def _align_names(header: Row, data: list[Row]) -> list[str]:
    """A name for each field of the data. If they cannot be matched, the first row is refused later."""
    names = [" ".join(name.split()) for name in _without_empty_end(header.cells)]
    width = _usual_width(data)
    usual = [row.cells for row in data if len(row.cells) == width]
    if len(header.cells) >= width or not any(any(cells[len(names) :]) for cells in usual):
        return names + [""] * (width - len(names))
    if len(names) == width - 1 > 1 and _are_row_names([cells[0] for cells in usual]):
        return ["", *names]
    return names


def _are_row_names(cells: list[str]) -> bool:
    if all(cell.isdecimal() and len(cell) < 19 for cell in cells):
        return all(int(earlier) < int(later) for earlier, later in pairwise(cells))
    return len(set(cells)) == len(cells) and not any(map(is_number, cells))
