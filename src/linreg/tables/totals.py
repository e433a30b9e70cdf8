"""Refuse a first or last row that sums up the others. It would outweigh them all."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from linreg.errors import InputError
from linreg.tables.cells import PADDING
from linreg.tables.chunk import Places

_TOTAL_WORDS = "totals?|totale|totaal|sum|summe|somme|suma|gesamt|insgesamt|итого|合计|合計"
SUMMARY_LABEL = re.compile(rf"((grand|sub)[- ]?)?({_TOTAL_WORDS}|mean|average)\W*", re.IGNORECASE)
_MENTIONS_TOTAL = re.compile(rf"\b((sub)?({_TOTAL_WORDS})|all)\b", re.IGNORECASE)
# Totals are often rounded for display, and means more so.
SUM_TOLERANCE, MEAN_TOLERANCE = 1e-4, 1e-3
# Fewer numbers than this often add up to another by chance.
FEWEST_TERMS = 4
# The rows next to an end that are kept, to tell its label and its size from the usual ones.
NEIGHBOURS = 1_000


class _End(NamedTuple):
    """The row at one end of a table, and then its neighbours."""

    cells: pl.DataFrame
    numbers: list[pl.Series]
    place: str


class TotalsCheck:
    def __init__(self, columns: int) -> None:
        self._sums = np.zeros(columns)
        self._rows = 0
        self._first: _End | None = None
        self._last: _End | None = None

    def add(self, cells: pl.DataFrame, numbers: list[pl.Series], places: Places) -> None:
        if not len(cells):
            return
        self._sums += [float(column.sum()) for column in numbers]
        self._rows += len(cells)
        self._first = self._first or _End(cells.head(NEIGHBOURS), [c.head(NEIGHBOURS) for c in numbers], places(0))
        self._last = _End(cells.tail(NEIGHBOURS), [c.tail(NEIGHBOURS) for c in numbers], places(len(cells) - 1))

    def finish(self) -> None:
        if self._rows <= 2 or self._first is None or self._last is None:
            return
        cells, numbers, place = self._last
        for end in self._first, _End(cells.reverse(), [column[::-1] for column in numbers], place):
            if self._is_total(end):
                raise InputError(
                    f"{end.place} looks like a row of totals, which is no observation; "
                    "delete it and any subtotals, or move it among the other rows if it is data"
                )

    def _is_total(self, end: _End) -> bool:
        values = np.array([column[0] for column in end.numbers], dtype=np.float64)
        present = np.isfinite(values) & (values != 0)
        sums = np.flatnonzero(present & np.isclose(self._sums / 2, values, rtol=SUM_TOLERANCE, atol=0))
        means = present & np.isclose(self._sums / self._rows, values, rtol=MEAN_TOLERANCE, atol=0)
        for column in end.cells.select(pl.col(pl.String)):
            label = (column[0] or "").strip(PADDING)
            total, alone = _MENTIONS_TOTAL.search(label), (column == column[0]).sum() == 1 if label else False
            if (total and len(sums)) or (alone and SUMMARY_LABEL.fullmatch(label) and (total or means.any())):
                return True
            # The way that spreadsheets label a subtotal.
            if total and len(column) > 1 and label.casefold() == f"{column[1]} total".casefold():
                return True
        # Without a label it takes half of the columns, and a value that stands out.
        others = {j: np.nan_to_num(end.numbers[j][1:].to_numpy()) for j in sums.tolist()}
        others = {j: rest for j, rest in others.items() if np.count_nonzero(rest) >= FEWEST_TERMS}
        if len(others) == 1 and present.sum() == 1:
            return all(rest.min() >= 0 for rest in others.values())
        stands_out = any(abs(values[j]) > np.abs(rest).max() for j, rest in others.items())
        return stands_out and len(others) >= max(2, present.sum() / 2)
