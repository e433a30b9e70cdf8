"""Write predictions as CSV, in which a user's text stays text."""

from collections.abc import Iterable
from typing import BinaryIO, Literal

import numpy as np
import polars as pl

from linreg import InputError, Model
from linreg.cli.progress import counting
from linreg.printing import plain_text
from linreg.sources.block import Block
from linreg.sources.streams import Kept

Interval = Literal["confidence", "prediction"] | None

# A spreadsheet runs a cell that starts like this, unless it is just a number.
_FORMULA = r"^\s*[-+=@＝＋－＠]"
_SIGNED_NUMBER = r"^\s*[-+][0-9.,]*([eE][-+]?[0-9]+)?\s*$"


def write_predictions(
    model: Model, parts: Iterable[tuple[Block, Kept]], interval: Interval, level: float, file: BinaryIO
) -> None:
    """A header, and then a line for each row: the kept columns, the prediction and its bounds."""
    on_terminal = file.isatty()
    for position, (block, kept) in enumerate(parts if on_terminal else counting(parts, lambda part: part[0].count)):
        figures = _predict(model, block, interval, level)
        columns = [*(_as_text(column, on_terminal) for column in kept.values()), *figures.values()]
        if position == 0:
            _write([pl.Series([name]) for name in _as_text(pl.Series([*kept, *figures]), on_terminal)], file)
        _write(columns, file)


def _predict(model: Model, block: Block, interval: Interval, level: float) -> dict[str, pl.Series]:
    if interval:
        values = dict(zip(("prediction", "lower", "upper"), model.intervals(block, interval, level), strict=False))
    else:
        values = {"prediction": model.predict(block)}
    targets = model.terms.schema.targets
    return {
        figure if len(targets) == 1 else f"{figure}[{target}]": pl.Series(
            np.reshape(array, (block.count, len(targets)))[:, k]
        )
        for k, target in enumerate(targets)
        for figure, array in values.items()
    }


def _as_text(column: pl.Series, on_terminal: bool) -> pl.Series:
    if column.dtype.is_numeric():
        return column
    try:
        text = column.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise InputError(f"column {column.name!r} holds {column.dtype}, which CSV cannot; do not keep it") from None
    if on_terminal:
        text = pl.Series([cell and plain_text(cell) for cell in text], dtype=pl.String)
    return ("'" + text).zip_with(
        (text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)).fill_null(False), text
    )


def _write(columns: list[pl.Series], file: BinaryIO) -> None:
    frame = pl.DataFrame({str(position): column for position, column in enumerate(columns)})
    file.write(frame.write_csv(include_header=False).encode())
