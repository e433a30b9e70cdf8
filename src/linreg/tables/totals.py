"""Refuse a row that sums up others. It would outweigh them all."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from linreg.errors import InputError
from linreg.tables.cells import PADDING
from linreg.tables.chunk import Places

_TOTAL_WORDS = "totals?|totale|totaal|sum|summe|somme|suma|gesamt|insgesamt|итого|合计|合計"
SUMMARY_LABEL = re.compile(rf"((grand|sub)[- ]?)?({_TOTAL_WORDS}|mean|average)\W*", re.IGNORECASE)
_MENTIONS_TOTAL = re.compile(rf"\b((sub)?({_TOTAL_WORDS})|all)\b", re.IGNORECASE)
_SUBTOTAL = r"(?i)^\s*(grand|sub)[- ]?totals?\b"
# Totals are often rounded for display, and means more so.
SUM_TOLERANCE, MEAN_TOLERANCE = 1e-4, 1e-3
# Fewer numbers than this often add up to another by chance.
FEWEST_TERMS = 4
# The rows next to an end that are kept, to tell its label and its size from the usual ones.
NEIGHBOURS = 1_000
# The rows at each end that may be the totals: a count, a deviation or a note may lie beyond them.
OUTER_ROWS = 8


class _End(NamedTuple):
    """The row at one end of a table, and then its neighbours."""

    cells: pl.DataFrame
    numbers: list[pl.Series]
    places: list[str]
    """Of the outer rows."""


class TotalsCheck:
    def __init__(self, columns: int) -> None:
        self._sums = np.zeros(columns)
        self._rows = 0
        self._first: _End | None = None
        self._last: _End | None = None

    def add(self, cells: pl.DataFrame, numbers: list[pl.Series], places: Places) -> None:
        if not len(cells):
            return
        for column in cells.select(pl.col(pl.String)) if pl.String in cells.dtypes else ():
            if (subtotals := column.str.contains(_SUBTOTAL)).any():
                raise _refusal(places(subtotals.arg_true()[0]))
        self._sums += [float(column.sum()) for column in numbers]
        self._rows += len(cells)
        outer = range(min(OUTER_ROWS, len(cells)))
        if self._first is None:
            self._first = _End(cells.head(NEIGHBOURS), [c.head(NEIGHBOURS) for c in numbers], list(map(places, outer)))
        last = [places(len(cells) - 1 - row) for row in outer]
        self._last = _End(cells.tail(NEIGHBOURS), [c.tail(NEIGHBOURS) for c in numbers], last)

    def finish(self) -> None:
        if self._first is None or self._last is None:
            return
        cells, numbers, places = self._last
        for end in self._first, _End(cells.reverse(), [column[::-1] for column in numbers], places):
            text, sums = end.cells.select(pl.col(pl.String)), self._sums
            table = np.array([column.to_numpy() for column in end.numbers], dtype=np.float64)
            for row, place in enumerate(end.places[: max(self._rows - 2, 0)] if len(table) else ()):
                if _is_total(text, row, table[:, row:], sums, self._rows - row):
                    raise _refusal(place)
                sums = sums - np.nan_to_num(table[:, row], posinf=0, neginf=0)


def _refusal(place: str) -> InputError:
    return InputError(
        f"{place} looks like a row of totals, which is no observation; "
        "delete it and any subtotals, or rename it and move it among the other rows if it is data"
    )


def _is_total(text: pl.DataFrame, row: int, table: NDArray[np.float64], totals: NDArray[np.float64], rows: int) -> bool:
    """`table` has the numbers from that row on, by column, and `totals` the sums of all `rows` from it on."""
    values = table[:, 0]
    present = np.isfinite(values) & (values != 0)
    sums = np.flatnonzero(present & np.isclose(totals / 2, values, rtol=SUM_TOLERANCE, atol=0))
    means = present & np.isclose(totals / rows, values, rtol=MEAN_TOLERANCE, atol=0)
    for column in text:
        label = (column[row] or "").strip(PADDING)
        total, alone = _MENTIONS_TOTAL.search(label), (column == column[row]).sum() == 1 if label else False
        if (total and len(sums)) or (alone and SUMMARY_LABEL.fullmatch(label) and (total or means.any())):
            return True
        # The way that spreadsheets label a subtotal.
        if total and len(column) > row + 1 and label.casefold() == f"{column[row + 1]} total".casefold():
            return True
    # Without a label it takes half of the columns, and a value that stands out.
    others = {j: np.nan_to_num(table[j, 1:]) for j in sums.tolist()}
    others = {j: rest for j, rest in others.items() if np.count_nonzero(rest) >= FEWEST_TERMS}
    if len(others) == 1 and present.sum() == 1:
        return all(rest.min() >= 0 for rest in others.values())
    stands_out = any(abs(values[j]) > np.abs(rest).max() for j, rest in others.items())
    return stands_out and len(others) >= max(2, present.sum() / 2)
