"""Read a sheet of a workbook as delimited text, since people lay out both in the same ways."""

from __future__ import annotations

from typing import Any

import polars as pl

from linreg.errors import InputError, import_extra
from linreg.tables.cells import quote
from linreg.tables.table import option


def sheet_as_csv(content: bytes, sheet: str | None, name: str) -> bytes:
    """One line for each row of the sheet, with every digit of its numbers."""
    fastexcel = import_extra("fastexcel", "fastexcel", "reading a workbook")
    try:
        book = fastexcel.read_excel(content)
        chosen = _choose_sheet(book, sheet, name)
        text, numbers = (pl.DataFrame(_load(book, chosen, dtype)) for dtype in ("string", "float"))
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"{name} cannot be read as a workbook ({reason}); unpack it if it is a ZIP") from None
    cells = pl.DataFrame([_exact_text(text[column], numbers[column]) for column in text.columns])
    return cells.write_csv(include_header=False).encode()


def _load(book: Any, sheet: str, dtype: str) -> Any:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype)


def _choose_sheet(book: Any, sheet: str | None, name: str) -> str:
    names: list[str] = book.sheet_names
    if sheet is None and len(names) > 1:
        sheets = [_load(book, title, "string") for title in names]
        names = [one.name for one in sheets if one.height and one.visible == "visible"] or names[:1]
    matches = [title for title in names if sheet is None or title.casefold() == str(sheet).casefold()]
    if len(matches) != 1:
        listed = ", ".join(map(quote, names))
        raise InputError(f"{name} has the sheets {listed}; choose one with {option('sheet', 'NAME')}")
    return matches[0]


def _exact_text(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """fastexcel rounds a number that it turns into text. A further zero keeps 1.234 from being ambiguous."""
    number, digits = pl.col("number"), pl.col("number").cast(pl.String)
    rounded = pl.col("text").cast(pl.Float64, strict=False)
    exact = (
        pl.when(rounded.is_null() | number.is_null() | ~number.is_finite())
        .then(pl.col("text").str.replace_all(r"[\r\n]+", " "))
        .when((rounded == number) & (number == number.round()))
        .then(pl.col("text"))
        .otherwise(digits.str.replace(r"^(-?\d{1,3}\.\d{3})$", "${1}0"))
    )
    return pl.DataFrame({"text": text, "number": numbers}).select(exact.alias(text.name)).to_series()
