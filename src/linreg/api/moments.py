"""`Moments`: a summary of rows that users can grow, merge and fit."""

from __future__ import annotations

from copy import copy
from typing import Any

from linreg.api.checks import as_penalty, warn_of_dropped
from linreg.errors import InputError, InputTypeError
from linreg.kernels.threads import check_threads
from linreg.moments.products import CrossProducts
from linreg.moments.summarise import summarise
from linreg.results.model import Model
from linreg.solvers.least_squares import solve
from linreg.sources.block import Schema
from linreg.sources.open import open_rows


class Moments:
    """The count, means and centred cross-products of [X, y]: all that a fit needs, whatever the number of rows.

    `Moments()` is empty, and `Moments(X, y, ...)` starts with an `update`. `update` and `merge` change the
    object and return it; `a + b` makes a new one. It pickles, so it can travel between processes.
    """

    def __init__(self, X: Any = None, y: Any = None, **options: Any) -> None:
        self._products: CrossProducts | None = None
        if X is not None or y is not None or options:
            self.update(X, y, **options)

    @property
    def rows(self) -> int:
        """The rows so far, each as often as its frequency."""
        return 0 if self._products is None else self._products.rows

    def update(
        self,
        X: Any,
        y: Any = None,
        *,
        weights: Any = None,
        frequencies: Any = None,
        missing: str = "raise",
        threads: int | None = None,
        features: Any = None,
        categorical: Any = None,
    ) -> Moments:
        """Add rows, given as to `fit`. If they are refused, the summary stays as it was."""
        check_threads(threads)
        like = None
        if self._products is not None and self._products.schema.named and features is None:
            like, categorical = self._products.schema, None
        source = open_rows(X, y, weights, frequencies, None, missing, features, categorical, like)
        self._check_columns(source.schema)
        return self._absorb(summarise(source, threads))

    def merge(self, other: Moments) -> Moments:
        """Add the rows that `other` summarises, which stays as it is."""
        if not isinstance(other, Moments):
            raise InputTypeError(f"Moments merge with other Moments, not with {type(other).__name__}")
        if other._products is None:
            return self
        self._check_columns(other._products.schema)
        return self._absorb(other._products)

    def __add__(self, other: Moments) -> Moments:
        return copy(self).merge(other)

    def __radd__(self, start: object) -> Moments:
        return copy(self) if start == 0 else NotImplemented  # `sum` starts from 0

    def fit(self, *, l1: float = 0.0, l2: float = 0.0, standardize: bool = True, intercept: bool = True) -> Model:
        """The model that `linreg.fit` gives on all the rows so far."""
        if self._products is None:
            raise InputError("there are no rows to fit: call update first")
        products, penalty = self._products, as_penalty(l1, l2, standardize)
        if penalty is None or not penalty.l1:
            return warn_of_dropped(solve(products, bool(intercept), penalty, None))
        from linreg.solvers.tall import Tall

        return warn_of_dropped(Tall(products, products.terms(bool(intercept)), penalty.standardize).model(penalty))

    def __repr__(self) -> str:
        return f"<linreg.Moments of {self.rows:,} rows>"

    def _absorb(self, products: CrossProducts) -> Moments:
        self._products = products if self._products is None else self._products.merge(products)
        return self

    def _check_columns(self, new: Schema) -> None:
        if self._products is None:
            return
        for role in "features", "categorical", "targets":
            ours, theirs = getattr(self._products.schema, role), getattr(new, role)
            if ours != theirs:
                found = (list(ours), list(theirs)) if new.named else (len(ours), len(theirs))
                raise InputError(f"{role} differ: these moments have {found[0]}, and the new rows {found[1]}")
