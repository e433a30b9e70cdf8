"""Shows users' text as text, whatever a terminal would make of it."""

import unicodedata


def plain_text(text: str) -> str:
    """With escapes for the characters that a terminal would obey or hide."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def display_width(text: str) -> int:
    """The columns that printable text takes on a terminal."""
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
