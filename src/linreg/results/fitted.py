"""The data of a fitted model, on which its statistics, table and file are built."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from linreg.errors import InputError
from linreg.moments.missing import NOTHING_OMITTED, Omitted
from linreg.results.geometry import Geometry
from linreg.results.records import History, Penalty, PenaltyPath
from linreg.sources.block import Floats
from linreg.sources.terms import Terms

INTERCEPT = "(intercept)"
PerTarget = Any
"""A float with one target, and an array with several."""


@dataclass(eq=False, repr=False)
class Fitted:
    terms: Terms
    coef: Floats
    """In the caller's units: 1-D with one target, and otherwise a row for each."""
    intercept: PerTarget
    rows: int
    r2: PerTarget
    dropped: tuple[str, ...] = ()
    """The terms that are constant or depend on earlier ones. Their coefficients are 0."""
    omitted: Omitted = NOTHING_OMITTED
    penalty: Penalty | None = None
    uncertainty: Geometry | Callable[[], Geometry] | None = None
    """A function puts off the work until it is asked for, which a small fit would otherwise mostly consist of."""
    history: History | None = None
    path: PenaltyPath | None = None

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each coefficient."""
        return self.terms.names

    @property
    def geometry(self) -> Geometry | None:
        if callable(self.uncertainty):
            self.uncertainty = self.uncertainty()
        return self.uncertainty

    @property
    def stderr(self) -> Floats:
        """The standard error of each coefficient: NaN if it was dropped, penalised or trained."""
        return self.per_target(self.parameter_errors()[:, self.terms.intercept :])  # type: ignore[no-any-return]

    @property
    def intercept_stderr(self) -> PerTarget:
        errors = self.parameter_errors()[:, 0]
        return self.per_target(errors if self.terms.intercept else errors * np.nan)

    @property
    def sigma(self) -> PerTarget:
        """The residual deviation, for a row of weight 1."""
        geometry = self.geometry
        return self.per_target(np.full(np.size(self.intercept), np.nan) if geometry is None else geometry.sigma)

    @property
    def weighted(self) -> bool:
        """Whether a least-squares fit had weights. Only ones have both an arithmetic and a geometric mean of 1."""
        geometry = self.geometry
        return geometry is not None and bool(geometry.log_weights or abs(geometry.weight / self.rows - 1) > 1e-9)

    def per_target(self, values: Floats) -> PerTarget:
        """Values with a row for each target, without that axis if there is one target."""
        return values[0] if self.coef.ndim == 1 else values

    def parameter_names(self) -> tuple[str, ...]:
        return (INTERCEPT, *self.names) if self.terms.intercept else self.names

    def parameters(self) -> Floats:
        """A row for each target, in the order of `parameter_names`."""
        both = np.column_stack([np.atleast_1d(self.intercept), np.atleast_2d(self.coef)]).astype(np.float64)
        return both if self.terms.intercept else both[:, 1:]

    def parameter_errors(self) -> Floats:
        geometry = self.geometry
        if geometry is None:
            return np.full_like(self.parameters(), np.nan)
        contrasts = geometry.contrasts()
        return np.where(contrasts.any(axis=1), geometry.stderr(contrasts), np.nan)

    def why_no_inference(self) -> str:
        if self.history is not None:
            return "gradient descent is not the exact solution that they assume; use fit for those"
        return "a penalty biases the estimates, so the usual formulas do not hold; fit without one for those"

    def required_geometry(self, purpose: str) -> Geometry:
        geometry = self.geometry
        if geometry is None:
            raise InputError(f"this model has no {purpose}: {self.why_no_inference()}")
        return geometry
