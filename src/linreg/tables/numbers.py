"""Turn columns of text into numbers, and explain the first cell that is none."""

from __future__ import annotations

import unicodedata

import polars as pl

from linreg.errors import InputError
from linreg.tables.cells import FLAGS, MISSING, PADDING, SCIENTIFIC, Style, fits, is_number, quote
from linreg.tables.chunk import Places
from linreg.tables.table import GROUP_MARKS, option
from linreg.tables.totals import SUMMARY_LABEL


def parse_numbers(cells: pl.DataFrame, styles: dict[str, Style], places: Places) -> dict[str, pl.Series]:
    """The columns in `styles` as float64, with null for a missing number."""
    text = [name for name in styles if cells[name].dtype == pl.String]
    plain = {name for name in text if styles[name].decimal == "."}
    cast = cells.with_columns(cells[name].cast(pl.Float64, strict=False) for name in plain) if plain else cells
    numbers, strays = {name: cast[name] for name in styles}, {}
    for name in text:
        # Only the cells that are not plain numbers need a closer look.
        values = numbers[name] if name in plain else pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)
        if values.null_count() > cells[name].null_count():
            rows = (values.is_null() & cells[name].is_not_null()).arg_true()
            parsed, stray = _parse_closely(cells[name].gather(rows), styles[name])
            values = values.scatter(rows, parsed)
            if stray.any():
                strays[name] = int(rows.filter(stray)[0])
        numbers[name] = values.alias(name)
    if strays:
        name = min(strays, key=strays.__getitem__)
        raise InputError(_explain(cells, strays[name], name, styles[name], places))
    return numbers


def _parse_closely(cells: pl.Series, style: Style) -> tuple[pl.Series, pl.Series]:
    """The numbers, and which cells are neither numbers nor missing."""
    cell = pl.first().str.strip_chars(PADDING).str.to_lowercase()
    if style.flags:
        cell = cell.replace(FLAGS)
    marks = {"−": "-", style.decimal: ".", **dict.fromkeys(GROUP_MARKS + style.thousands, "")}
    tidy = (
        pl.when(cell.str.contains(f"^{SCIENTIFIC}$"))
        .then(cell)
        .when(cell.str.contains(f"^{style.pattern}$"))
        .then(cell.str.replace_many(marks))
    )
    stray = tidy.is_null() & ~cell.is_in(list(MISSING))
    found = cells.to_frame("cell").lazy().select(number=tidy.cast(pl.Float64), stray=stray).collect()
    return found["number"], found["stray"]


def _explain(cells: pl.DataFrame, row: int, name: str, style: Style, places: Places) -> str:
    """Why a cell is not a number, and what to do about it."""
    cell = cells[name][row].strip(PADDING)
    fault = f"{places(row)}, column {quote(name)}: {quote(cell)}"
    if fits(cell, Style(style.thousands)) and fits(cell, Style(style.decimal, True)):
        mark = style.thousands
        return (
            f"{fault} could be {cell.replace(mark, '')} or {cell.replace(mark, '.')}; "
            f"give {option('thousands', mark)} for the first, or --decimal {mark} for the second"
        )
    if fits(cell, Style(style.decimal, True)):
        return f"{fault} has a thousands mark, unlike the first rows; give {option('thousands', style.thousands)}"
    if is_number(cell):
        return (
            f"{fault} does not fit the decimal mark {style.decimal!r}; correct it, "
            f"or give {option('decimal', style.thousands)} if that is the mark of the whole file"
        )
    if SUMMARY_LABEL.fullmatch(cell):
        return f"{fault} marks a row of totals, which is no observation; delete that {places.unit}"
    if cell == name:
        return f"{fault} repeats the header; delete that {places.unit}"
    others = [str(other).strip(PADDING) for other in cells.row(row) if other is not None]
    if row == 0 and not any(map(is_number, others)) and not any(map(str.isdigit, cell[:1])):
        return (
            f"{fault} is in a row of units or a second header; delete that {places.unit}, "
            f"or give {option('header', places.numbers[0])} if it names the columns"
        )
    if is_number(unicodedata.normalize("NFKC", cell)):
        return f"{fault} is not written in plain digits; type it again"
    return f"{fault} is not a number; correct or empty the cell, ignore the column, or for a fit list it as categorical"
