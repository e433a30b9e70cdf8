"""Which files to read, and what they cannot say for themselves."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass

from linreg.errors import InputError, InputTypeError

Path = str | os.PathLike[str]

STANDARD_INPUT = "-"
# Marks that can only group digits, so they are always understood.
GROUP_MARKS = " '\u00a0\u202f\u2009\u2019"


@dataclass(init=False)
class Table:
    """Delimited text (gzipped or not), Parquet or .xlsx files with the same columns.

    A bare path means `Table(path)`. Options are needed only where a message asks for one.

    separator: one character; " " stands for any run of spaces and tabs.
    decimal, thousands: "." or ",". Either one settles the other.
    encoding: of text files.
    sheet: the name of a workbook's sheet.
    header: the number of the line with the column names, from 1, or 0 if there is none.
    ignore: columns to leave out.
    """

    paths: tuple[str, ...]
    separator: str | None
    decimal: str | None
    encoding: str
    sheet: str | None
    header: int | None
    ignore: tuple[str, ...]

    def __init__(
        self,
        paths: Path | Iterable[Path],
        *,
        separator: str | None = None,
        decimal: str | None = None,
        thousands: str | None = None,
        encoding: str = "utf-8",
        sheet: str | None = None,
        header: int | None = None,
        ignore: str | Iterable[str] = (),
    ) -> None:
        try:
            self.paths = tuple(map(os.fsdecode, [paths] if isinstance(paths, str | os.PathLike) else paths))
        except TypeError:
            raise InputTypeError(f"a Table takes a path or a list of paths, not {paths!r:.60}") from None
        if not self.paths:
            raise InputError("the list of files is empty")
        if separator is not None and (
            not isinstance(separator, str) or len(separator.encode()) != 1 or separator in '"\r\n\0'
        ):
            raise InputError(f"the separator must be one ASCII character, such as ';', not {separator!r}")
        if header is not None and (not isinstance(header, int) or header < 0):
            raise InputError(f"header must be a line number, or 0 if there is none, not {header!r}")
        try:
            "".encode(encoding)
        except (LookupError, ValueError):
            raise InputError(f"unknown encoding {encoding!r}; common ones are cp1252 and utf-16") from None
        self.separator, self.encoding, self.sheet, self.header = separator, encoding, sheet, header
        self.decimal = _decimal_mark(decimal, thousands)
        self.ignore = (ignore,) if isinstance(ignore, str) else tuple(ignore)


def _decimal_mark(decimal: str | None, thousands: str | None) -> str | None:
    if decimal not in (None, ".", ","):
        raise InputError(f"the decimal mark must be '.' or ',', not {decimal!r}")
    if thousands not in (None, ".", ",", *GROUP_MARKS):
        raise InputError(f"the thousands mark must be '.', ',', a space or an apostrophe, not {thousands!r}")
    if decimal and decimal == thousands:
        raise InputError(f"{decimal!r} cannot be both the decimal mark and the thousands mark")
    return decimal or {".": ",", ",": "."}.get(thousands or "")


def option(name: str, value: object) -> str:
    """One of `Table`'s options, as the command and as Python spell it."""
    return f"--{name} {value} (Table(..., {name}={value!r}))"
