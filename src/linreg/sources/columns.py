"""Decide which columns of a table play which part."""

from __future__ import annotations

import difflib
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from linreg.errors import InputError, InputTypeError
from linreg.sources.arrays import EPSILON
from linreg.sources.block import Schema
from linreg.tables.cells import PADDING, Kind, quote

UNUSABLE = (Kind.UNNAMED, Kind.INDEX, Kind.EMPTY)
LEAVE_OUT = "leave it out with --ignore or `features`"


@dataclass(frozen=True)
class Request:
    """What the caller asked for, in the caller's spelling."""

    targets: Sequence[Any] | None = None
    """None stands for the last column."""
    weights: Any = None
    frequencies: Any = None
    clusters: Any = None
    features: Sequence[Any] | None = None
    categorical: Sequence[Any] = ()
    ignore: Sequence[str] = ()
    drop_missing: bool = False
    like: Schema | None = None
    numbers_only: bool = False
    """Whether text is a fault, not a category."""


@dataclass(frozen=True)
class Choice:
    """The columns to read and what to make of them. It is the same for every chunk, and pickles."""

    schema: Schema
    weights: str | None
    frequencies: str | None
    clusters: str | None
    drop_missing: bool
    guessed: frozenset[str]
    """The features that are categorical only because they hold text, and so are checked."""
    coded: frozenset[str]
    """The labels that are numbers, among which NA and the like are missing."""
    spelling: Mapping[str, str]
    """The first table's name for a column, where the model has another."""
    known: frozenset[str] | None
    """If all columns are used, the first table's, folded."""
    predicting: bool

    @property
    def numbers(self) -> list[str]:
        extra = [name for name in (self.weights, self.frequencies) if name is not None]
        return list(dict.fromkeys([*self.schema.numeric, *self.schema.targets, *extra]))

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys([*self.schema.categorical, *filter(None, [self.clusters])]))

    def find_in(self, columns: Collection[str], where: str) -> dict[str, str]:
        """A table's own name for each column that is needed."""
        found = {
            name: find_column(self.spelling.get(name, name), columns, where) for name in self.numbers + self.labels
        }
        if len(set(found.values())) < len(found):
            raise InputError(f"{where} has one column for names that differ only in case; it needs them all")
        return found

    def refuse_new_columns(self, kinds: Mapping[str, Kind], where: str) -> None:
        for name, kind in kinds.items():
            if self.known is not None and kind not in UNUSABLE and fold(name) not in self.known:
                raise InputError(
                    f"{where} has the column {quote(name)}, which the first file lacks or leaves empty; "
                    "list the features"
                )


def fold(text: str) -> str:
    """Text without the differences that people overlook: case, spacing and the form of a letter."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().strip(PADDING).split())


def find_column(wanted: object, columns: Collection[str], where: str) -> str:
    name = str(wanted)
    if name in columns:
        return name
    alike = [column for column in columns if fold(column) == fold(name)]
    if len(alike) == 1:
        return alike[0]
    if close := alike or difflib.get_close_matches(name, columns, n=1):
        raise InputError(f"{where} has no column {quote(name)}; did you mean {' or '.join(map(quote, close))}?")
    listed = ", ".join(map(quote, list(columns)[:12])) + ", ..." * (len(columns) > 12)
    raise InputError(f"{where} has no column {quote(name)}; its columns are {listed}")


def as_names(names: Any) -> list[Any]:
    """One name or several, as a list."""
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def choose_columns(kinds: Mapping[str, Kind], request: Request, where: str, epsilons: Mapping[str, float]) -> Choice:
    """`epsilons` has the rounding of the columns that are coarser than float64."""

    def find(names: Iterable[Any]) -> list[str]:
        return [find_column(name, kinds, where) for name in names]

    weights, frequencies, clusters = (
        None if name is None else find_column(name, kinds, where)
        for name in (request.weights, request.frequencies, request.clusters)
    )
    if request.numbers_only:
        kinds = {name: Kind.NUMBER if kind in (Kind.TEXT, Kind.IDENTIFIER) else kind for name, kind in kinds.items()}
    declared, taken = set(find(request.categorical)), {weights, frequencies, clusters, *find(request.ignore)}
    free = [name for name in kinds if name not in taken]
    usable = [name for name in free if kinds[name] not in UNUSABLE or name in declared]
    if not usable and (request.like is None or request.targets is None):
        raise InputError(f"{where} has no rows of data, or no column is left to use")
    if request.targets is None and any(kinds[name] is Kind.UNNAMED for name in free[free.index(usable[-1]) + 1 :]):
        raise InputError(f"the last column of {where} has no name; give it one, or name the target with --target")
    targets = usable[-1:] if request.targets is None else find(request.targets)
    others = [name for name in usable if name not in targets]

    spelling: dict[str, str] = {}
    guessed: list[str] = []
    if request.like is not None:
        like = request.like
        found = (
            find(like.features) if like.named or set(like.features) <= set(kinds) else _by_position(like, others, where)
        )
        spelling = dict(zip(like.features, found, strict=True))
        schema = Schema(like.features, tuple(targets), like.epsilon, like.categorical, like.named)
    else:
        features = others if request.features is None else find(request.features)
        _check_features(features, targets, declared, kinds, where, listed=request.features is not None)
        guessed = [name for name in features if kinds[name] is Kind.TEXT and name not in declared]
        declared.update(guessed, (name for name in features if kinds[name] is Kind.CATEGORY))
        used = {*features, *targets}
        schema = Schema(
            tuple(features),
            tuple(targets),
            tuple(epsilons.get(name, EPSILON) for name in features if name not in declared),
            tuple(name for name in features if name in declared),
            named=True,
            ignored=tuple(name for name in free if name not in used) if request.features is None else (),
        )
    kind = {name: kinds[spelling.get(name, name)] for name in (*kinds, *spelling)}
    coded = frozenset(name for name in kind if kind[name] in (Kind.NUMBER, Kind.IDENTIFIER))
    known = None
    if request.features is None and request.like is None:
        known = frozenset(map(fold, [*usable, *targets, *filter(None, taken)]))
    roles, predicting = (weights, frequencies, clusters), request.like is not None and not targets
    choice = Choice(schema, *roles, request.drop_missing, frozenset(guessed), coded, spelling, known, predicting)
    for name in choice.numbers + choice.labels:
        if kind[name] is Kind.REPEATED:
            raise InputError(f"{quote(name)} {kind[name].value} of {where}; rename one, or {LEAVE_OUT}")
    if request.targets is None and kind[targets[0]] is Kind.TEXT:
        raise InputError(
            f"the target is the last column of {where}, {quote(targets[0])}, but that holds text; "
            "write it as plain numbers, or name another with --target"
        )
    return choice


def _by_position(like: Schema, columns: list[str], where: str) -> list[str]:
    if len(columns) != len(like.features):
        raise InputError(
            f"the model was fitted on {len(like.features)} columns without names, but {where} has {len(columns)}"
        )
    return columns


def _check_features(
    features: list[str], targets: list[str], declared: set[str], kinds: Mapping[str, Kind], where: str, *, listed: bool
) -> None:
    seen = set(targets)
    for name in features:
        column = f"column {quote(name)} of {where}"
        if name in seen:
            raise InputError(
                f"{column} is {'the target' if name in targets else 'listed twice'}; take it off the features"
            )
        seen.add(name)
        kind = kinds[name]
        if kind is Kind.OTHER:
            raise InputTypeError(f"{column} {kind.value}; convert it, or {LEAVE_OUT}")
        if kind is Kind.DATE and name not in declared:
            raise InputTypeError(
                f"{column} {kind.value}; turn it into a number, list it as categorical, or {LEAVE_OUT}"
            )
        if kind is Kind.IDENTIFIER and not listed and name not in declared:
            raise InputError(f"{column} {kind.value}; {LEAVE_OUT}, or list it in the features to use it")
    if unused := sorted(declared.difference(features)):
        raise InputError(f"column {quote(unused[0])} is listed as categorical, but it is not a feature")
