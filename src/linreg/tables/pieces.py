"""Cut a stream of text into pieces of whole rows, as UTF-8 whose lines end in a line feed."""

from __future__ import annotations

import codecs
import io
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from linreg.errors import InputError
from linreg.limits import MAX_LINE_BYTES

# Large enough to keep Polars' threads busy, small enough to hold a few at once.
PIECE_BYTES = 16 << 20

# Each piece, and whether it is the last.
Pieces = Iterator[tuple[bytes, bool]]


def count_byte(piece: bytes, character: str) -> int:
    """`bytes.count`, three times as fast."""
    if character.encode() not in piece:
        return 0
    return int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord(character)))


def count_empty_lines(piece: bytes) -> int:
    codes = np.frombuffer(piece, np.uint8)
    ends = np.flatnonzero(codes == ord("\n"))
    return int(np.count_nonzero(np.diff(ends, prepend=-1) == 1 + (codes[ends - 1] == ord("\r"))))


def with_single_spaces(piece: bytes) -> bytes:
    """One space between fields, and none at either end of a line."""
    codes = np.frombuffer(piece, np.uint8)
    blank = (codes == ord(" ")) | (codes == ord("\t")) | (codes == ord("\r"))
    blank[1:] &= blank[:-1] | (codes[:-1] == ord("\n"))
    kept: bytes = codes[~blank].tobytes()
    return kept.translate(bytes.maketrans(b"\t\r", b"  ")).replace(b" \n", b"\n")


def cut_pieces(stream: io.BufferedReader, encoding: str, name: str) -> Pieces:
    """There is at least one."""
    read = _utf8_reader(stream, encoding)
    rest = read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
    while len(more := read(PIECE_BYTES)) >= PIECE_BYTES:
        text = _within_limit(rest + more, name)
        end = _last_row_end(text)
        rest = text[end:]
        if end:
            yield _with_line_feeds(text[:end]), False
    # DOS ends a file with Ctrl-Z, and a table pasted from Markdown ends with a fence.
    text = _within_limit(rest + more, name).rstrip(b"\r\n\x1a").removesuffix(b"\n```").rstrip(b"\r")
    yield _with_line_feeds(text + b"\n"), True


def _utf8_reader(stream: io.BufferedReader, encoding: str) -> Callable[[int], bytes]:
    if codecs.lookup(encoding).name != "utf-8":
        text = io.TextIOWrapper(stream, encoding, newline="")
        return lambda size: text.read(size).encode()
    if isinstance(stream.raw, io.FileIO) and stream.seekable():
        return partial(_read_to_line_end, stream)
    return partial(_read_in_steps, stream)


def _read_in_steps(stream: io.BufferedReader, size: int) -> bytes:
    """`read` would wait for all of it without a look at Ctrl-C."""
    parts = []
    while size > 0 and (part := stream.read1(min(size, 1 << 20))):
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


def _read_to_line_end(file: io.BufferedReader, size: int) -> bytes:
    """Cutting and joining a piece takes a third of the time of parsing it, so look ahead for where it ends."""
    if size == PIECE_BYTES:
        start = file.tell()
        file.seek(start + size)
        size += len(file.readline(MAX_LINE_BYTES))
        file.seek(start)
    return file.read(size)


def _within_limit(text: bytes, name: str) -> bytes:
    start = 0
    while len(text) - start > MAX_LINE_BYTES:
        stop = start + MAX_LINE_BYTES + 1
        start = text.rfind(b"\n", start, stop) + 1 or text.rfind(b"\r", start, stop) + 1
        if not start:
            raise InputError(f"{name} has a line longer than the limit of {MAX_LINE_BYTES:,} bytes")
    return text


def _last_row_end(text: bytes) -> int:
    """The position after the last line end outside quotes, or 0 if no line ends."""
    # A carriage return at the very end may be half of a line end.
    last = end = text.rfind(b"\n") + 1 or text.rfind(b"\r", 0, -1) + 1
    quotes = count_byte(text, '"') - text.count(b'"', end)
    while quotes % 2:
        start = text.rfind(b"\n", 0, text.rfind(b'"', 0, end)) + 1
        if not start or len(text) - start > MAX_LINE_BYTES // 2:
            # No cell is that long, so the odd quote is plain text, as in 5" pipe.
            return last
        quotes, end = quotes - text.count(b'"', start, end), start
    return end


def _with_line_feeds(piece: bytes) -> bytes:
    """Replace carriage returns if any of them ends a line by itself. Polars reads the rest as they are."""
    if b"\r" in piece:
        codes = np.frombuffer(piece, np.uint8)
        if piece.endswith(b"\r") or (codes[np.flatnonzero(codes == ord("\r")) + 1] != ord("\n")).any():
            return piece.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return piece
