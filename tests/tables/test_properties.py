"""Seeded tables in random dress. Set LINREG_FUZZ_SEEDS to run more of them."""

import csv
import io
import os

import numpy as np
import pytest
from saved import read

from linreg import LinregError
from linreg.tables import pieces
from linreg.tables.splitter import Splitter

SEEDS = range(int(os.environ.get("LINREG_FUZZ_SEEDS", "100")))
LABELS = ["red", "dark blue", "a,b", 'say "hi"', "x;y", "é", "two\nlines"]
SCRAPS = [
    *(bytes([code]) for code in b'",;\t \n\r.-e0a|#\0\xff'),
    b"NA",
    b'""',
    b"\xef\xbb\xbf",
    b"Total",
    b"1,234",
    b"x^",
]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def random_table(rng):
    """The bytes of a file, and the columns that it holds."""
    count, separator = int(rng.integers(8, 60)), pick(rng, ",;\t| ")
    comma = rng.random() < 0.3
    columns = {}
    for j in range(rng.integers(2, 6)):
        values = (rng.normal(size=count) * 10.0 ** rng.integers(4)).round(pick(rng, [0, 1, 2, 5])).tolist()
        columns[f"n{j}"] = [None if rng.random() < 0.05 else value for value in values]
    if rng.random() < 0.6:
        labels = [pick(rng, LABELS) for _ in range(3)]
        columns = {"label": [pick(rng, labels) for _ in range(count)], **columns}

    def spell(value):
        if value is None:
            return pick(rng, ["NA", "?", "nan"])
        return value if isinstance(value, str) else repr(value).replace(".", "," if comma else ".")

    file, end = io.StringIO(), pick(rng, ["\n", "\r\n"])
    file.write(pick(rng, ["", "\ufeff"]) + pick(rng, ["", f"Report{end}{end}", end]))
    writer = csv.writer(
        file, delimiter=separator, lineterminator=end, quoting=pick(rng, [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    )
    writer.writerow(columns)
    for row in zip(*columns.values(), strict=True):
        writer.writerow(map(spell, row))
        file.write(end * (rng.random() < 0.03))
    return file.getvalue().encode(), columns


def damage(rng, content):
    for _ in range(rng.integers(1, 6)):
        at = int(rng.integers(len(content) + 1) * pick(rng, [0.1, 1]))
        content = content[:at] + pick(rng, SCRAPS) + content[at + pick(rng, [0, 0, 1, 5, 50, 5000]) :]
    return content


@pytest.mark.parametrize("seed", SEEDS)
def test_a_table_comes_back_whole_however_it_is_cut(tmp_path, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    content, columns = random_table(rng)
    monkeypatch.setattr(pieces, "PIECE_BYTES", pick(rng, [400, 601, 1 << 20]))
    assert read(tmp_path, content) == columns


@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_table_gives_an_error_or_what_the_csv_module_reads(tmp_path, monkeypatch, seed):
    def outcome():
        try:
            return read(tmp_path, content)
        except LinregError:
            return "refused"

    rng = np.random.default_rng([seed, 1])
    content = damage(rng, random_table(rng)[0])
    monkeypatch.setattr(pieces, "PIECE_BYTES", pick(rng, [400, 1 << 20]))
    quick = outcome()
    monkeypatch.setattr(Splitter, "_split_quickly", lambda *_: None)
    assert quick == outcome()
