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
_NAMES_TOTAL = rf"(?i)\b(sub)?({_TOTAL_WORDS})\b"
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
        for column in cells.select(pl.col(pl.String)) if numbers and pl.String in cells.dtypes else ():
            labelled = column.str.contains(_NAMES_TOTAL).arg_true().to_numpy().astype(np.intp)
            if len(labelled) and (row := _first_subtotal(labelled, _as_table(numbers))) is not None:
                raise _refusal(places(row))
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
            table = _as_table(end.numbers)
            for row, place in enumerate(end.places[: (self._rows + 2) // 3] if self._rows > 2 and len(table) else ()):
                if _is_total(text, row, table[:, row:], sums, self._rows - row):
                    raise _refusal(place)
                sums = sums - np.nan_to_num(table[:, row], posinf=0, neginf=0)


def _refusal(place: str) -> InputError:
    return InputError(
        f"{place} looks like a row of totals, which is no observation; "
        "delete it and any subtotals, or if it is data, rename it and move it to the middle"
    )


def _as_table(numbers: list[pl.Series]) -> NDArray[np.float64]:
    return np.array([column.to_numpy() for column in numbers], dtype=np.float64)


def _first_subtotal(labelled: NDArray[np.intp], table: NDArray[np.float64]) -> int | None:
    """Of the rows labelled as totals, the first that sums those since the one before, if half of them do."""
    table = np.nan_to_num(table[:, : labelled[-1] + 1], posinf=0, neginf=0)
    starts, values = np.append(0, labelled[:-1] + 1), table[:, labelled]
    with np.errstate(over="ignore", invalid="ignore"):
        halves, terms = (
            np.add.reduceat(table, starts, axis=1) / 2,
            np.add.reduceat(table != 0, starts, axis=1, dtype=int),
        )
        adds_up = (values != 0) & (terms > 2) & np.isclose(halves, values, rtol=SUM_TOLERANCE, atol=0)
    found = labelled[adds_up.sum(axis=0) > np.count_nonzero(values, axis=0) // 2]
    return int(found[0]) if 2 * len(found) >= len(labelled) else None


def _is_total(text: pl.DataFrame, row: int, table: NDArray[np.float64], totals: NDArray[np.float64], rows: int) -> bool:
    """`table` has the numbers from that row on, by column, and `totals` the sums of all `rows` from it on.

    Only the outermost row is refused for its label alone, or for one number.
    """
    values, others = table[:, 0], np.nan_to_num(table[:, 1:])
    present, terms = np.isfinite(values) & (values != 0), np.count_nonzero(others, axis=1)
    sums = present & (terms > 1) & np.isclose(totals / 2, values, rtol=SUM_TOLERANCE, atol=0)
    means = present & np.isclose(totals / rows, values, rtol=MEAN_TOLERANCE, atol=0)
    half = max(present.sum() / 2, 1)
    for column in text:
        label = (column[row] or "").strip(PADDING)
        if not label or (column == column[row]).sum() > 1:
            continue
        total = _MENTIONS_TOTAL.search(label)
        if SUMMARY_LABEL.fullmatch(label) and (sums.any() or not row if total else means.sum() >= (half if row else 1)):
            return True
        if total and sums.sum() >= (half if row else 1):
            return True
        # The way that spreadsheets label a subtotal.
        if total and len(column) > row + 1 and label.casefold() == f"{column[row + 1]} total".casefold():
            return True
    # Without a label it takes half of the columns, and a value that stands out.
    sums &= terms >= FEWEST_TERMS
    if sums.sum() == present.sum() == 1:
        return not row and bool(others[sums].min() >= 0)
    return bool(sums.sum() >= max(2, half) and (np.abs(values) > np.abs(others).max(axis=1))[sums].any())
