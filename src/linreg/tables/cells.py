"""What the text of a cell can mean, and what kind of column such cells make."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import Enum
from typing import NamedTuple

from linreg.tables.table import GROUP_MARKS

# The spellings of a missing number, in lower case. In a text column they are labels like any other.
MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "null", "none", "missing", "\\n"}
    | {"?", ".", "..", "-", "--", "–", "—"}
)
FLAGS = {"true": "1", "false": "0"}
PADDING = " \t\r\n\0\u00a0\u200b\u3000\ufeff"

_UNNAMED = re.compile(r"|Unnamed: \d+(\.\d+)*|\.\.\.\d+|__index_level_\d+__|__UNNAMED__\d+")
_IDENTIFIER_NAME = re.compile(r"(?i:index|row ?names?|(.*[ _.])?id)|.*[a-z]I[dD]")


class Kind(Enum):
    """What a column holds. The value describes it in a message."""

    NUMBER = "holds numbers"
    TEXT = "holds text"
    CATEGORY = "holds categories"
    EMPTY = "is empty"
    UNNAMED = "has no name"
    INDEX = "is the index of a data frame"
    IDENTIFIER = "looks like an identifier"
    DATE = "holds dates or times"
    REPEATED = "is the name of more than one column"
    OTHER = "holds neither real numbers nor text"


class Style(NamedTuple):
    """How a column spells its numbers."""

    decimal: str = "."
    grouped: bool = False
    """Whether the other one of point and comma is known to mark thousands."""
    flags: bool = False
    """Whether true and false stand for 1 and 0."""

    @property
    def thousands(self) -> str:
        return "," if self.decimal == "." else "."

    @property
    def pattern(self) -> str:
        """A regular expression that means the same to Python and to Polars."""
        mark = f"[{GROUP_MARKS}{self.thousands * self.grouped}]"
        # Groups of two are India's: 12,34,567.
        whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}}|(?:{mark}[0-9]{{2}})*{mark}[0-9]{{3}})"
        whole += f"(?:{mark}[0-9]{{3}})*)"
        digits = f"(?:{whole}(?:[{self.decimal}][0-9]*)?|[{self.decimal}][0-9]+)"
        return f"[-+−]?(?:{digits}(?:[eE][-+]?[0-9]+)?|(?i:inf|infinity))"


# Before an exponent a point is never a thousands mark.
SCIENTIFIC = r"[-+]?[0-9]+\.[0-9]+[eE][-+]?[0-9]+"
_FITS = {
    style: re.compile(f"{style.pattern}|{SCIENTIFIC}").fullmatch
    for style in (Style("."), Style(","), Style(".", True), Style(",", True))
}
_FITS_POINT, _FITS_COMMA = _FITS[Style(".", True)], _FITS[Style(",", True)]


def fits(cell: str, style: Style) -> bool:
    """Whether a cell is a number in that style."""
    return _FITS[style](cell) is not None


def is_number(cell: str) -> bool:
    """Whether a cell is a number in any style."""
    return bool(_FITS_POINT(cell) or _FITS_COMMA(cell))


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def is_unnamed(name: str) -> bool:
    """Whether a name is empty, or what pandas or R calls a column that had none."""
    return _UNNAMED.fullmatch(name) is not None


def is_identifier_name(name: str) -> bool:
    return _IDENTIFIER_NAME.fullmatch(name) is not None


def quote(cell: str) -> str:
    """A user's text in a message: short, on one line and without control characters."""
    return repr(cell if len(cell) <= 60 else cell[:57] + "...")


def count_values(cells: Iterable[str]) -> Counter[str]:
    """How often each value occurs, without the missing ones."""
    return Counter({cell: count for cell, count in Counter(cells).items() if not is_missing(cell)})


def mostly_numbers(values: Counter[str]) -> bool:
    """Whether numbers make up half of the cells or of the distinct values, so that any word is a stray."""
    counts = [count for cell, count in values.items() if is_number(cell)]
    return bool(counts) and (2 * len(counts) >= len(values) or 2 * sum(counts) >= values.total())


def _are_flags(values: Counter[str]) -> bool:
    return bool(values) and all(cell.lower() in FLAGS for cell in values)


def find_kind(name: str, values: Counter[str]) -> Kind:
    if not values:
        return Kind.EMPTY
    # Fewer rows than this differ by chance.
    distinct = len(values) == values.total() >= 5
    if distinct and is_identifier_name(name) and all(map(str.isdecimal, values)):
        return Kind.IDENTIFIER
    return Kind.NUMBER if _are_flags(values) or mostly_numbers(values) else Kind.TEXT


def find_styles(
    columns: Sequence[Counter[str]], decimal: str | None, marks: frozenset[str], separator: str
) -> tuple[list[Style], frozenset[str]]:
    """Each column's style, from its own cells or else from the decimal marks seen elsewhere; and those marks.

    Nothing is guessed: a cell that could be read in two ways fits no style given here, and is refused later.
    """
    if decimal:
        return [Style(decimal, True, _are_flags(values)) for values in columns], marks
    proven = [_proven_style(values) for values in columns]
    marks |= {style.decimal for style in proven if style}
    styles = []
    for style, values in zip(proven, columns, strict=True):
        # In a file with both marks, take the one under which this column's 1.234 or 1,234 is refused.
        comma = "," in marks and ("." not in marks or any("." in cell for cell in values))
        # Semicolons come from the places that write 1200 as 1.200.
        doubtful = not any("," in cell for cell in values) if separator == ";" else _looks_grouped_by_points(values)
        comma |= doubtful and not marks
        styles.append(style or Style("," if comma else ".", flags=_are_flags(values)))
    return styles, marks


def _looks_grouped_by_points(values: Counter[str]) -> bool:
    """As 850 beside 1.200 does: whatever wrote that last zero as a decimal would have written 850.000."""
    return any(2 <= len(cell) <= 3 and cell.isdecimal() for cell in values) and any(
        cell[-4:-3] == "." and cell.endswith("0") for cell in values
    )


def _proven_style(values: Counter[str]) -> Style | None:
    """The style that most of the cells with only one reading have, such as 1,5 or 1,234.5."""
    proofs: dict[str, list[str]] = {".": [], ",": []}
    for cell in values:
        if "." in cell or "," in cell:
            point, comma = bool(_FITS_POINT(cell)), bool(_FITS_COMMA(cell))
            if point != comma:
                proofs["." if point else ","].append(cell)
    decimal = max(proofs, key=lambda mark: len(proofs[mark]))
    if not proofs[decimal] or not mostly_numbers(values):
        return None
    return Style(decimal, any(Style(decimal).thousands in cell for cell in proofs[decimal]))
