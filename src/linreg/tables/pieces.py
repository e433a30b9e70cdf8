"""Cut a stream of text into pieces of whole rows, as UTF-8 whose lines end in a line feed."""

from __future__ import annotations

import codecs
import io
from collections.abc import Callable, Iterator
from typing import IO

import numpy as np

from linreg.errors import InputError
from linreg.limits import MAX_LINE_BYTES

# Large enough to keep Polars' threads busy, small enough to hold a few at once.
PIECE_BYTES = 16 << 20


def count_byte(piece: bytes, character: str) -> int:
    """`bytes.count`, three times as fast."""
    if character.encode() not in piece:
        return 0
    return int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord(character)))


def cut_pieces(stream: IO[bytes], encoding: str, name: str) -> Iterator[tuple[bytes, bool]]:
    """Each piece, and whether it is the last. There is at least one."""
    read = _utf8_reader(stream, encoding)
    rest = read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
    while len(more := read(PIECE_BYTES)) >= PIECE_BYTES:
        text = rest + more
        end = _last_row_end(text)
        rest = text[end:]
        if len(rest) > MAX_LINE_BYTES:
            raise InputError(f"{name} has a line longer than the limit of {MAX_LINE_BYTES:,} bytes")
        if end:
            yield _with_line_feeds(text[:end]), False
    yield _with_line_feeds((rest + more).rstrip(b"\r\n\x1a") + b"\n"), True


def _utf8_reader(stream: IO[bytes], encoding: str) -> Callable[[int], bytes]:
    if codecs.lookup(encoding).name == "utf-8":
        return stream.read
    text = io.TextIOWrapper(stream, encoding, newline="")
    return lambda size: text.read(size).encode()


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
