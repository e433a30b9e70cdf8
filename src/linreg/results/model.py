"""The model that `fit`, `fit_cv` and `train` return."""

import os
from dataclasses import dataclass, field, fields
from functools import partial
from operator import add
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from linreg.errors import InputError
from linreg.kernels.threads import check_threads
from linreg.matrix import Matrix
from linreg.moments.second_pass import map_blocks, map_spans, reduce_spans
from linreg.results.diagnostics import Diagnostics, Influence, IntervalErrors, Intervals, RowView
from linreg.results.fitted import Fitted, PerTarget
from linreg.results.linear_map import LinearMap, squared_errors
from linreg.sources.block import Floats, Source
from linreg.sources.open import open_rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from linreg.results.inference import Inference

# An array of up to this many cells goes straight to the kernel, which for one row halves the time.
DIRECT_CELLS = 1 << 16


@dataclass(eq=False, repr=False)
class Model(Fitted):
    """A fitted linear model. `print(model)` shows its table.

    In every method, X is any input that `fit` takes. A table's columns are matched by name, and its `y`
    defaults to the column that the model was fitted to.
    """

    _prepared: tuple[Floats, PerTarget, LinearMap] | None = field(default=None, init=False)

    def predict(self, X: Any, *, threads: int | None = None) -> Any:
        """A prediction for each row, which is NaN where the row has a missing value. A Matrix gives one."""
        predictor = self._predictor()
        small = type(X) is np.ndarray and X.size <= DIRECT_CELLS and X.dtype.kind == "f"
        if small and X.shape[1:] == predictor.row_shape:
            return predictor.projection.apply([X], len(X))
        check_threads(threads)
        source, matrix = open_rows(X, None, like=self.terms.schema), isinstance(X, Matrix)
        if matrix and X.dtype == self.coef.dtype == np.float32:  # in the arithmetic that it was trained in
            return (X @ self.coef.T).add_row(np.atleast_1d(self.intercept))
        predictions = map_blocks(source, partial(predictor.apply, threads))
        return Matrix(predictions, copy=False) if matrix else predictions

    def mse(
        self, X: Any, y: Any = None, *, weights: Any = None, frequencies: Any = None, missing: str = "raise"
    ) -> PerTarget:
        """The mean squared error on these rows."""
        source = self._open_labelled(X, y, weights, frequencies, missing)
        totals = reduce_spans(source, partial(squared_errors, self._residuals(), 1.0), add, None)
        if not totals[-1]:
            raise InputError("there are no rows to score")
        return self.per_target(totals[:-1] / totals[-1])

    def inference(self, level: float = 0.95) -> "Inference":
        """The figures of the table, as data."""
        from linreg.results.inference import infer

        return infer(self, level)

    def covariance(self) -> Floats:
        """The covariance matrix of the intercept, if there is one, and the coefficients."""
        from linreg.results.inference import covariance

        matrix: Floats = self.per_target(covariance(self))
        return matrix

    def intervals(
        self,
        X: Any,
        kind: Literal["confidence", "prediction"] = "prediction",
        level: float = 0.95,
        *,
        weights: Any = None,
    ) -> Intervals:
        """Intervals for a new observation at each row, of weight 1 or `weights`, or for the mean there."""
        from linreg.results.inference import critical_t

        if kind not in ("confidence", "prediction"):
            raise InputError(f'kind must be "confidence" or "prediction"; got {kind!r}')
        view = RowView(self, residuals=False)
        critical = critical_t(view.geometry, level)
        errors = IntervalErrors(view, self._predictor(), kind == "prediction")
        both = map_spans(open_rows(X, None, weights, like=self.terms.schema), errors)
        fit, stderr = self._by_row(both)
        return Intervals(fit, fit - critical * stderr, fit + critical * stderr, stderr)

    def diagnostics(self, X: Any, y: Any = None, *, weights: Any = None, frequencies: Any = None) -> Diagnostics:
        """The residuals and the influence of the rows that the model was fitted on, given as they were then."""
        source = self._open_labelled(X, y, weights, frequencies, "drop")
        return Diagnostics(*self._by_row(map_spans(source, self._influence())))

    def plot(
        self,
        X: Any = None,
        y: Any = None,
        *,
        weights: Any = None,
        frequencies: Any = None,
        target: int = 0,
        path: str | os.PathLike[str] | None = None,
    ) -> "Figure":
        """Draw the diagnostics of the rows given, and the loss curve or penalty path if the model has one.

        With `path`, such as "fit.png", the figure is saved there. Otherwise it belongs to pyplot.
        """
        from linreg.results import plots
        from linreg.results.plot_points import sample_points

        plots.check_request(self, X is not None, target, path)
        source = None if X is None else self._open_labelled(X, y, weights, frequencies, "drop")
        return plots.draw(
            self, None if source is None else sample_points(source, self._influence(), target), target, path
        )

    @property
    def notes(self) -> list[str]:
        """What was left out of the fit, and the reason for each value that is undefined."""
        from linreg.results.notes import notes

        return notes(self)

    def to_dict(self, level: float = 0.95) -> dict[str, Any]:
        """The table as values that strict JSON accepts, with None for what is undefined."""
        from linreg.results.report import as_dict

        return as_dict(self, level)

    def summary(self, level: float = 0.95) -> str:
        """The table that `print` shows."""
        from linreg.results.report import as_text

        return as_text(self, level)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, which holds no training rows. An existing file is replaced in one step."""
        from linreg.results.model_file import write_model

        write_model(self, path)

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return f"<linreg.Model of {list(self.terms.schema.targets)}: {len(self.names)} terms, {self.rows:,} rows>"

    def _repr_html_(self) -> str:
        from linreg.results.report import as_html

        return as_html(self)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_prepared": None}

    def _predictor(self) -> LinearMap:
        """Laid out once. It holds a copy of the parameters, so from then on they can only be replaced whole."""
        prepared = self._prepared
        if prepared is None or prepared[0] is not self.coef or prepared[1] is not self.intercept:
            for values in self.coef, self.intercept:
                np.asarray(values).flags.writeable = False
            matrix, offset = np.atleast_2d(self.coef).T, np.atleast_1d(self.intercept)
            predictor = LinearMap(self.terms, matrix.astype(np.float64), offset.astype(np.float64))
            self._prepared = prepared = self.coef, self.intercept, predictor
        return prepared[2]

    def _influence(self) -> Influence:
        view = None if self.geometry is None else RowView(self)
        return Influence(view, self._predictor(), self._residuals(), self.weighted)

    def _residuals(self) -> LinearMap:
        coef = np.atleast_2d(self.coef)
        offset = -np.atleast_1d(self.intercept).astype(np.float64)
        return LinearMap(self.terms, np.vstack([-coef.T, np.eye(len(coef))]), offset)

    def _open_labelled(self, X: Any, y: Any, weights: Any, frequencies: Any, missing: str) -> Source:
        schema = self.terms.schema
        if y is None and schema.named and not isinstance(X, np.ndarray):
            y = list(schema.targets)
        source = open_rows(X, y, weights, frequencies, missing=missing, like=schema)
        if len(source.schema.targets) != len(schema.targets):
            raise InputError(f"the model has {len(schema.targets)} target(s), but y has {len(source.schema.targets)}")
        return source

    def _by_row(self, values: Floats) -> list[Floats]:
        """Split an array of shape (rows, figures, targets) by figure."""
        return [values[:, i, 0] if self.coef.ndim == 1 else values[:, i] for i in range(values.shape[1])]


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote."""
    from linreg.results.model_file import read_model

    fitted = read_model(path)
    return Model(*(getattr(fitted, part.name) for part in fields(fitted)))
