"""Spell the levels of a category one way, and refuse text that is no category."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np

from linreg.errors import InputError
from linreg.limits import MAX_LEVELS
from linreg.sources.block import Array, Block, Category
from linreg.sources.columns import LEAVE_OUT, fold
from linreg.tables.cells import PADDING, is_missing, is_number, quote

# A leading zero marks a code, such as a postal code, which is kept as it is.
_WHOLE = re.compile(r"\+?(-?(?:0|[1-9][0-9]*))(?:\.0*)?")
_REAL = re.compile(r"[-+]?(?:0|[1-9][0-9]*)?\.[0-9]+(?:[eE][-+]?[0-9]+)?|-?[1-9][eE][-+][0-9]+")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:r?uary|ch|il|[eyt]|ust|t?ember|ober)?\.?"
_DATE = re.compile(
    rf"(?:\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}|\d\d?[-/ ]{_MONTH}[-/ ,]+\d\d+|{_MONTH} \d\d?,? \d{{4}}|\d\d?:\d\d)"
    rf"(?:[ T:].*)?|\d{{4}}[-/](?:0\d|1[0-2])|{_MONTH}[-/ ]'?\d\d(?:\d\d)?|\d\d?[-/ ]{_MONTH}",
    re.IGNORECASE,
)
_QUANTITY = re.compile(r"[-+(]?([A-Z]{0,2}[$€£¥₹]|[A-Z]{3} |[<>~≈])? ?-?\d[\d.,' \u00a0\u202f]*([^\d]{0,12})")
# With fewer levels than this, a category in which few rows share a level may just be a small table's.
FEW_LEVELS = 20
DECLARE = "or list the column as categorical to give each value a term"


def spell_level(value: Any, *, coded: bool) -> str | None:
    """The same text for 1, 1.0 and "1", or None for a missing value."""
    text = unicodedata.normalize("NFC", str(value).strip(PADDING))
    if _REAL.fullmatch(text) and not _WHOLE.fullmatch(text):
        text = repr(float(text))
    if whole := _WHOLE.fullmatch(text):
        return "0" if whole[1] == "-0" else whole[1]
    if coded and text.lower() in ("true", "false"):
        return text.capitalize()
    # No label is spelt like a spreadsheet's failed look-up.
    return None if text in ("", "#N/A") or (coded and is_missing(text)) else text


def make_category(codes: Array, values: Iterable[Any], *, coded: bool) -> Category:
    """From codes into distinct values, with -1 for a missing one. Values that are spelt alike merge."""
    levels: dict[str, int] = {}
    spelt = (spell_level(value, coded=coded) for value in values)
    merged = [-1 if level is None else levels.setdefault(level, len(levels)) for level in spelt]
    return Category(np.array([*merged, -1], dtype=np.int32)[codes], tuple(levels))


def check_levels(blocks: Iterable[Block], guessed: frozenset[str]) -> Iterator[Block]:
    """Pass the blocks on, while looking at the text columns that nobody declared categorical."""
    seen: dict[str, dict[str, str]] = {name: {} for name in guessed}
    filled = dict.fromkeys(guessed, 0)
    for block in blocks:
        for name, (codes, levels) in zip(block.schema.categorical, block.categories, strict=True):
            if name not in guessed:
                continue
            values = [level for level in levels[:MAX_LEVELS] if not is_missing(level)]
            if fault := _disguised_value(values) or _misspelt_level(levels[: MAX_LEVELS + 1], seen[name]):
                place = block.locate(block.start + int(np.argmax(codes == levels.index(fault[0]))))
                raise InputError(f"{place}, column {quote(name)}: {quote(fault[0])} {fault[1]}, {DECLARE}")
            filled[name] += int(np.count_nonzero(codes >= 0))
            if len(seen[name]) > MAX_LEVELS:
                raise InputError(
                    f"column {quote(name)} looks like an identifier: it has more different values than the "
                    f"limit of {MAX_LEVELS:,} levels; {LEAVE_OUT}"
                )
        yield block
    for name in sorted(guessed):
        refuse_identifier(name, seen[name].values(), filled[name])


def refuse_identifier(name: str, levels: Collection[str], rows: int) -> None:
    if len(levels) == rows > 2 or (len(levels) > FEW_LEVELS and 2 * len(levels) > rows):
        raise InputError(
            f"column {quote(name)} looks like an identifier: it has {len(levels):,} different values in "
            f"{rows:,} rows, such as {quote(next(iter(levels)))}; {LEAVE_OUT}, {DECLARE}"
        )


def _misspelt_level(levels: Iterable[str], seen: dict[str, str]) -> tuple[str, str] | None:
    """A level that is nearly one in `seen`, with the reason. The others are added to it."""
    for level in levels:
        if (other := seen.setdefault(fold(level).rstrip("."), level)) != level:
            return level, f"differs from {quote(other)} only in case, spacing or a period; spell them alike"
    return None


def _disguised_value(levels: list[str]) -> tuple[str, str] | None:
    """A level that shows the column to be dates or numbers, with the reason."""
    numbers = [level for level in levels if is_number(level)]
    if numbers and 2 * len(numbers) >= len(levels):
        if word := next((level for level in levels if not is_number(level)), None):
            return word, "is a word among numbers; correct or empty the cell"
        return numbers[0], "is a number stored as text; convert the column to numbers"
    dates = [level for level in levels if _DATE.fullmatch(level)]
    if 2 * len(dates) > len(levels):
        return dates[0], f"is a date or time; turn the column into a number, {LEAVE_OUT}"
    units = {level: (found[1], found[2].strip(" )")) for level in levels if (found := _QUANTITY.fullmatch(level))}
    for unit, count in Counter(units.values()).most_common(1):
        if count > 1 and 2 * (count + len(numbers)) > len(levels):
            level = next(level for level in units if units[level] == unit)
            return level, "is a number with a unit; write the column as plain numbers"
    return None
