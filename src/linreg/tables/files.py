"""Open a file with the reader that its first bytes call for."""

from __future__ import annotations

import copy
import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from linreg.errors import FileError, InputError
from linreg.polars_effects import let_ctrl_c_end_waits, refuse_forked_polars
from linreg.tables.chunk import Reader
from linreg.tables.parquet import ParquetReader
from linreg.tables.pieces import Pieces, cut_pieces
from linreg.tables.table import STANDARD_INPUT, Table
from linreg.tables.text import TextReader
from linreg.tables.workbook import sheet_as_csv

GZIP, PARQUET = b"\x1f\x8b", b"PAR1"
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
OTHER_COMPRESSION = (b"BZh9", b"\xfd7zX", b"\x28\xb5\x2f\xfd")


def is_rereadable(path: str) -> bool:
    return path != STANDARD_INPUT and os.path.isfile(path)


def open_file(path: str, table: Table, marks: frozenset[str]) -> Reader:
    """`marks` are the decimal marks that another file of the table uses."""
    reader = _start_reading(path, table, marks)
    if isinstance(reader, TextReader):
        again = None if reader.short or not is_rereadable(path) else partial(_start_reading, path, table, marks)
        reader.look_further(again)
    return reader


def _start_reading(path: str, table: Table, marks: frozenset[str]) -> Reader:
    refuse_forked_polars()
    name = "standard input" if path == STANDARD_INPUT else path
    with _refusing_unreadable(name, table), ExitStack() as cleanup:
        file = _open_bytes(path, cleanup)
        start, fifth = file.peek(5)[:4], file.peek(5)[4:5]
        # PAR1 may also be the name of a column.
        if start == PARQUET and not (fifth >= b" " or fifth.isspace()):
            return ParquetReader(path if is_rereadable(path) else file.read(), name)
        if start in OTHER_COMPRESSION:
            raise InputError(f"{name} is compressed, but not by gzip; unpack it, or pipe it in unpacked")
        if start in WORKBOOKS:
            text = sheet_as_csv(file.read(), table.sheet, name)
            table = copy.copy(table)
            table.separator = ","
            return TextReader(iter([(text, True)]), table, marks, name, "row")
        pieces = _read_text(file, cleanup.pop_all(), table, name)
        # Only the main thread's wait for a pipe can be interrupted.
        return TextReader(pieces, table, marks, name, ahead=is_rereadable(path))


def _open_bytes(path: str, cleanup: ExitStack) -> io.BufferedReader:
    if not is_rereadable(path):
        let_ctrl_c_end_waits()
    if path == STANDARD_INPUT:
        return cleanup.enter_context(open(sys.stdin.fileno(), "rb", closefd=False))
    if "\0" in path or "\n" in path:
        raise InputError(f"expected the path of a file, not the text {path!r:.60}")
    return cleanup.enter_context(open(path, "rb"))


def _read_text(file: io.BufferedReader, cleanup: ExitStack, table: Table, name: str) -> Pieces:
    with _refusing_unreadable(name, table), cleanup:
        stream = file
        if file.peek(2).startswith(GZIP):
            stream = io.BufferedReader(gzip.GzipFile(fileobj=file))
        yield from cut_pieces(stream, table.encoding, name)


@contextmanager
def _refusing_unreadable(name: str, table: Table) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{name} is a damaged gzip file: {error}") from None
    except OSError as error:
        raise FileError(f"cannot read {name}: {error.strerror or error}") from error
    except UnicodeError:
        raise InputError(f"{name} is not {table.encoding} text; name the encoding it was saved in") from None
