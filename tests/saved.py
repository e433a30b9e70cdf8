"""A small table, and ways to save it and to read it back."""

import numpy as np

from linreg import Table
from linreg.sources.tables import open_table

HEADER = ["area", "age", "town", "price"]
ROWS = [
    ["120.5", "12", "Fenway", "1250.75"],
    ["80.25", "30", "Back Bay", "830.5"],
    ["200", "5", "Fenway", "2100"],
    ["150.5", "8", "Dorchester", "1400.25"],
    ["95", "22", "Back Bay", "990"],
    ["110", "15", "Dorchester", "1010.5"],
    ["175.75", "3", "Fenway", "1900"],
    ["60", "40", "Dorchester", "480.5"],
]
COLUMNS = {name: [row[j] if name == "town" else float(row[j]) for row in ROWS] for j, name in enumerate(HEADER)}


def as_text(rows=(HEADER, *ROWS), separator=",", end="\n", cell=str):
    return "".join(separator.join(map(cell, row)) + end for row in rows)


def save(folder, content, name="table.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def columns_of(source):
    """Every column that a source hands over, as a list with None for a missing value."""
    schema, columns = source.schema, {}
    for block in source.blocks():
        for name, values in zip(schema.numeric + schema.targets, block.features + block.targets, strict=True):
            columns.setdefault(name, []).extend(None if np.isnan(value) else value for value in values.tolist())
        for name, (codes, levels) in zip(schema.categorical, block.categories, strict=True):
            columns.setdefault(name, []).extend([*levels, None][code] for code in codes)
    return columns


def read(folder, content, y=None, features=None, categorical=None, **options):
    return columns_of(
        open_table(Table(save(folder, content), **options), y, features=features, categorical=categorical)
    )
