"""Says in words what a fit left out, and why any of its values is undefined."""

from collections.abc import Iterator, Sequence

import numpy as np

from linreg.results.fitted import Fitted
from linreg.results.geometry import Geometry
from linreg.results.records import still_falling

# Enough names to see a pattern. The model itself lists them all.
NAMES_SHOWN = 20


def listed(names: Sequence[str]) -> str:
    rest = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(map(repr, names[:NAMES_SHOWN])) + rest


def counted(rows: int) -> str:
    return f"{rows:,} row{'' if rows == 1 else 's'}"


def dropped_note(model: Fitted) -> str:
    return f"Dropped as constant or dependent on earlier columns, with coefficient 0: {listed(model.dropped)}."


def notes(model: Fitted) -> list[str]:
    geometry = model.geometry
    found = [*_left_out(model)]
    if not model.terms.intercept:
        found.append("There is no intercept, so R-squared is uncentred: it compares the fit with predicting 0.")
    if np.isnan(model.r2).any():
        found.append("R-squared is undefined for a constant target.")
    if (path := model.path) and path.penalties[-1] and still_falling(path.cv_mse, path.cv_stderr):
        found.append("The cross-validated error is still falling at the smallest penalty; try smaller ones.")
    if geometry is None:
        return [*found, f"No standard errors or p-values: {model.why_no_inference()}."]
    return [*found, *_undefined(model, geometry)]


def _left_out(model: Fitted) -> Iterator[str]:
    omitted, terms = model.omitted, model.terms
    if omitted.incomplete:
        columns = ", ".join(f"{name!r} in {rows:,}" for name, rows in omitted.by_column.items())
        yield f"Left out {counted(omitted.incomplete)} with missing values ({columns})."
    if omitted.weightless:
        yield f"Left out {counted(omitted.weightless)} of zero weight."
    if terms.schema.ignored:
        yield f"Not used as a feature: {listed(terms.schema.ignored)}."
    if model.dropped:
        yield dropped_note(model)
    categories = zip(terms.schema.categorical, terms.levels, terms.level_at, strict=True)
    lone = [column for column, levels, at in categories if len(levels) == 1 and at[levels[0]] < 0]
    if lone:
        yield f"No term for a category with a single level: {listed(lone)}."


def _undefined(model: Fitted, geometry: Geometry) -> Iterator[str]:
    errors = zip(model.parameter_names(), model.parameter_errors().T, strict=True)
    dropped = set(model.dropped)
    undefined = [name for name, values in errors if np.isnan(values).any() and name not in dropped]
    if not geometry.df:
        yield "Standard errors are undefined: there are no more rows than parameters."
    elif geometry.is_exact().any():
        yield "The fit is exact, or so to within rounding: its standard errors and tests mean nothing."
    elif geometry.blind is not None:
        yield (
            f"{geometry.cov} errors and F are undefined for terms that rest on a row of leverage 1, such as a "
            f"level with one row: {listed(undefined)}."
        )
    elif undefined:
        unit = "cluster" if geometry.clusters else "row"
        yield (
            f"{geometry.cov} errors are undefined for terms whose residuals are all 0 or cancel, "
            f"as within a single {unit}: {listed(undefined)}."
        )
    elif geometry.sandwich is not None and len(geometry.whitener) and geometry.singular_slopes().any():
        cause = "there are too few clusters" if geometry.clusters else "some residuals are 0 by construction"
        yield f"F is undefined: the robust covariance is singular, because {cause}."
