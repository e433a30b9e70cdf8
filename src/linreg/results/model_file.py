"""The model file: versioned JSON that holds the fields of the model's records, and no rows.

A change to the fields of a record changes the format. It then needs a new VERSION and a migration.
"""

import dataclasses
import json
import os
import zlib
from collections.abc import Iterator
from functools import reduce
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from linreg.errors import FileError, InputError
from linreg.limits import MAX_MODEL_FILE_BYTES
from linreg.moments.missing import Omitted
from linreg.output import replacing
from linreg.results.fitted import Fitted
from linreg.results.geometry import Geometry
from linreg.results.records import History, Penalty, PenaltyPath
from linreg.sources.block import Floats, Schema
from linreg.sources.terms import Terms

FORMAT = "linreg-model"
VERSION = 1


@dataclasses.dataclass
class _Contents:
    schema: Schema
    levels: tuple[tuple[str, ...], ...]
    has_intercept: bool
    names: tuple[str, ...]
    coef: Floats
    intercept: Floats
    single_precision: bool
    rows: int
    r2: Floats
    dropped: tuple[str, ...]
    omitted: Omitted
    penalty: Penalty | None
    geometry: Geometry | None
    history: History | None
    path: PenaltyPath | None


def write_model(model: Fitted, path: str | os.PathLike[str]) -> None:
    terms = model.terms
    contents = _Contents(
        terms.schema, terms.levels, terms.intercept, model.names,
        np.atleast_2d(model.coef), np.atleast_1d(model.intercept), model.coef.dtype == np.float32,
        model.rows, np.atleast_1d(model.r2), model.dropped, model.omitted,
        model.penalty, model.geometry, model.history, model.path,
    )  # fmt: skip
    document = {"format": FORMAT, "version": VERSION, **_encode(contents)}
    text = _as_json(document | {"checksum": _checksum(document)}) + "\n"
    if len(text) > MAX_MODEL_FILE_BYTES:
        raise InputError(f"the model would take {len(text):,} bytes, over the limit of {MAX_MODEL_FILE_BYTES:,}")
    with replacing(path) as file:
        file.write(text.encode())


def read_model(path: str | os.PathLike[str]) -> Fitted:
    name = repr(os.fspath(path))
    document = _read_document(path, name)
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{name} is not a linreg model file")
    version = document.get("version")
    if isinstance(version, float) and version > VERSION:
        raise InputError(f"{name} has format version {version:g}, and this linreg reads up to {VERSION}: upgrade it")
    try:
        if document.pop("checksum", None) != _checksum(document):
            raise ValueError("its checksum does not match, so it was changed after it was saved")
        return _assemble(_decode(_Contents, document))
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise InputError(f"{name} is damaged: {error}") from error


def _read_document(path: str | os.PathLike[str], name: str) -> Any:
    try:
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size > MAX_MODEL_FILE_BYTES:
                raise InputError(f"{name} is over the limit of {MAX_MODEL_FILE_BYTES:,} bytes for a model file")
            start = file.read(256)
            if b"{" not in start:
                raise InputError(f"{name} is not a linreg model file")
            text = start + file.read()
    except OSError as error:
        raise FileError(f"cannot read {name}: {error.strerror}") from error
    try:
        # A function written in Python lets Ctrl-C through, where `float` itself would not.
        return json.loads(text, parse_int=float, parse_float=lambda digits: float(digits))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is damaged, or is not a linreg model file: {error}") from error


def _as_json(value: Any) -> str:
    """With a line for each key and for each row of a matrix, between which Ctrl-C is seen."""
    if isinstance(value, dict):
        return "{\n" + ",\n".join(f"{json.dumps(key)}: {_as_json(item)}" for key, item in value.items()) + "\n}"
    if isinstance(value, list) and value and isinstance(value[0], list):
        return "[\n" + ",\n".join(map(_as_json, value)) + "\n]"
    return json.dumps(value, allow_nan=False)


def _checksum(document: Any) -> str:
    """Of the values, with every number as a float64, so that a JSON formatter does not disturb it."""
    return f"{reduce(lambda total, part: zlib.crc32(part, total), _as_bytes(document), 0):08x}"


def _as_bytes(value: Any) -> Iterator[bytes]:
    if isinstance(value, list | tuple) and {float, int} >= set(map(type, value)):
        yield np.array(value, "<f8").tobytes()
    elif isinstance(value, list | tuple | dict):
        for item in sorted(value.items()) if isinstance(value, dict) else value:
            yield from _as_bytes(item)
    else:
        yield json.dumps(float(value) if type(value) is int else value).encode()
    yield b";"


def _encode(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: _encode(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, np.ndarray) and value.ndim > 1:
        return list(map(_encode, value))
    if isinstance(value, np.ndarray | np.generic | float):
        array = np.asarray(value)
        finite = np.isfinite(array)
        return (array if finite.all() else np.where(finite, array, np.array(None))).tolist()
    return value


def _decode(kind: Any, value: Any) -> Any:
    """The value of the annotated type `kind` that JSON's `value` stands for."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return None if value is None else _decode(arguments[0], value)
    if kind == Floats and isinstance(value, list):
        return np.array(value, dtype=np.float64)
    if dataclasses.is_dataclass(kind) and isinstance(kind, type) and isinstance(value, dict):
        return kind(**{key: _decode(hint, value.get(key)) for key, hint in get_type_hints(kind).items()})
    if origin is tuple and isinstance(value, list):
        return tuple(_decode(arguments[0], item) for item in value)
    if origin is dict and isinstance(value, dict):
        return {key: _decode(arguments[1], item) for key, item in value.items()}
    if kind is int and isinstance(value, float) and 0 <= value < 2**63:
        return int(value)
    if kind is float and value is None:
        return np.nan
    if type(value) is kind:
        return value
    raise ValueError(f"expected {getattr(kind, '__name__', kind)}, found {value!r:.40}")


def _assemble(contents: _Contents) -> Fitted:
    terms = Terms(contents.schema, contents.levels, contents.has_intercept)
    schema, geometry = contents.schema, contents.geometry
    p, k = len(terms.names), len(schema.targets)
    if (
        not (k and contents.rows)
        or terms.names != contents.names
        or len(schema.categorical) != len(terms.levels)
        or len(schema.epsilon) + len(terms.levels) != len(schema.features)
    ):
        raise ValueError("its terms do not match its columns")
    _expect(contents, coef=(k, p), intercept=(k,), r2=(k,))
    if geometry is not None:
        rank = geometry.rank
        _expect(geometry, centre=(2, p + k), whitener=(rank - terms.intercept, p), origin=(rank,), spread=(p + k,))
        _expect(geometry, residual=(k,), sandwich=(k, rank, rank), blind=(rank, rank))
        slopes = geometry.whitener[:, geometry.whitener.any(axis=0)]
        if slopes.shape[0] != slopes.shape[1] or not (slopes.diagonal().all() and np.isfinite(slopes).all()):
            raise ValueError("its whitener is singular")
    elif contents.penalty is None and contents.history is None:
        raise ValueError("it does not say how it was fitted")
    if contents.history is not None:
        steps = (contents.history.iterations.size,)
        _expect(contents.history, iterations=steps, loss=steps)
        if not np.isfinite(contents.history.iterations).all():
            raise ValueError("its steps are not numbered")
    if contents.path is not None:
        count, targets = contents.path.penalties.size, (k,) if k > 1 else ()
        _expect(contents.path, penalties=(count,), cv_mse=(count,), cv_stderr=(count,), spread=(p,))
        _expect(contents.path, coef=(count, *targets, p), intercept=(count, *targets))
        if contents.path.chosen >= count:
            raise ValueError("its chosen penalty is not on its path")
    dtype: Any = np.float32 if contents.single_precision else np.float64
    coef: Floats
    coef, intercept, r2 = (
        values[0] if k == 1 else values
        for values in (contents.coef.astype(dtype), contents.intercept.astype(dtype), contents.r2)
    )
    return Fitted(
        terms, coef, intercept, contents.rows, r2, contents.dropped, contents.omitted,
        contents.penalty, geometry, contents.history, contents.path,
    )  # fmt: skip


def _expect(record: object, **shapes: tuple[int, ...]) -> None:
    for name, shape in shapes.items():
        array = getattr(record, name)
        if array is not None and not array.size and 0 in shape:  # JSON loses the shape of an empty array
            object.__setattr__(record, name, array.reshape(shape))
        elif array is not None and array.shape != shape:
            raise ValueError(f"{name} has shape {array.shape} in place of {shape}")
