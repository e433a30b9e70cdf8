"""The kinds of the columns of a frame or a Parquet file."""

from __future__ import annotations

from collections.abc import Mapping

import narwhals as nw
from narwhals.dtypes import DType

from linreg.tables.cells import Kind, is_unnamed


def kind_of(dtype: DType) -> Kind:
    if dtype.is_numeric() or isinstance(dtype, nw.Boolean):
        return Kind.NUMBER
    if dtype in (nw.String, nw.Object):
        return Kind.TEXT
    if dtype in (nw.Categorical, nw.Enum):
        return Kind.CATEGORY
    return Kind.DATE if dtype.is_temporal() else Kind.OTHER


def find_kinds(schema: Mapping[str, DType]) -> dict[str, Kind]:
    return {name: Kind.INDEX if is_unnamed(name) else kind_of(dtype) for name, dtype in schema.items()}


def find_epsilons(schema: Mapping[str, DType]) -> dict[str, float]:
    """The relative rounding of the columns that are coarser than float64."""
    coarse = {"Float32": 2.0**-23, "Float16": 2.0**-10}
    return {name: coarse[kind] for name, dtype in schema.items() if (kind := type(dtype).__name__) in coarse}
