"""`linreg-boston`: runs either Boston Housing tutorial."""

import argparse
import json
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from linreg import InputError, Matrix
from linreg.api.train import STEPS
from linreg.cli.recipes import RECIPES, Outcome, Recipe, load, run
from linreg.cli.terminal import Parser, UsageError, check_outputs, run_command, yellow
from linreg.kernels import SIMD
from linreg.solvers.descent import Progress

PERCENTILES = {"5%": 5, "median": 50, "95%": 95}


def _parser() -> argparse.ArgumentParser:
    parser = Parser(
        prog="linreg-boston",
        description="Fit the Boston Housing table by gradient descent, as a C# tutorial or a book on ridge does.",
    )

    def setting(name: str, purpose: str, **how: Any) -> None:
        values = {recipe.name: getattr(recipe, name.replace("-", "_")) for recipe in RECIPES.values()}
        defaults = [f"{value} for {recipe}" for recipe, value in values.items()]
        shown = values["csharp"] if len(set(values.values())) == 1 else ", ".join(defaults)
        parser.add_argument(f"--{name}", help=f"{purpose} (default: {shown})", **how)

    parser.add_argument("--recipe", choices=tuple(RECIPES), default="csharp", help="the tutorial (default: csharp)")
    setting("steps", "what a step is computed from; --repeats makes it auto", choices=STEPS)
    setting("seed", "for the shuffle and the book's starting weights", type=int, metavar="N")
    setting("learning-rate", "the size of a step", type=float, metavar="RATE")
    setting("iterations", "the number of steps", type=int, metavar="N")
    setting("l2", "the ridge penalty", type=float, metavar="PENALTY")
    setting("train-ratio", "the share of the rows that train", type=float, metavar="RATIO")
    setting("standardize", "how the means and deviations are found", choices=("two-pass", "single-pass"))
    setting("scale-by", "the rows that give them", choices=("all", "train"))
    parser.add_argument("--data", metavar="FILE", help="another table of numbers, with the target last")
    parser.add_argument("--repeats", type=int, metavar="N", help="show the spread of both losses over N splits")
    parser.add_argument("--plot", metavar="IMAGE", help="draw the loss and the test rows, as .png, .svg or .pdf")
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    return run_command("linreg-boston", lambda: _command(_parser().parse_args(arguments)))


def _command(options: argparse.Namespace) -> None:
    recipe = RECIPES[options.recipe]
    if options.repeats:
        recipe = replace(recipe, steps="auto")
    given = {name: value for name, value in vars(options).items() if value is not None}
    recipe = replace(recipe, **{name: given[name] for name in asdict(recipe) if name in given})
    if options.plot:
        _check_plot(options)
    table, start = load(options.data, recipe.dtype), time.perf_counter()
    if options.repeats is not None:
        figures = _spread(recipe, table, options.repeats)
        lines = _spread_lines(figures)
    else:
        live = recipe.name == "csharp" and not options.json
        outcome = run(recipe, table, _print_progress if live else None)
        figures = _figures(outcome)
        lines = _csharp_lines(outcome) if recipe.name == "csharp" else _ridge_lines(recipe, outcome)
    seconds = time.perf_counter() - start
    if options.plot:
        outcome.model.plot(outcome.features, outcome.actual, path=options.plot)
    settings = asdict(recipe)
    document = {"recipe": settings.pop("name"), **settings, **figures}
    print(json.dumps(document, indent=2, allow_nan=False) if options.json else "\n".join(lines), flush=True)
    print(f"Took {seconds * 1000:,.1f} ms on the {SIMD} kernels.", file=sys.stderr)


def _check_plot(options: argparse.Namespace) -> None:
    from linreg.results.plots import check_destination

    if options.repeats is not None:
        raise UsageError("--plot draws one run, so it does not go with --repeats")
    check_destination(options.plot)
    check_outputs([options.plot], [options.data] if options.data else [])


def _figures(outcome: Outcome) -> dict[str, Any]:
    return {
        "train_rows": outcome.model.rows,
        "test_rows": len(outcome.actual),
        "coef": outcome.model.coef.tolist(),
        "intercept": float(outcome.model.intercept),
        "train_mse": outcome.train_mse,
        "test_mse": outcome.test_mse,
    }


def _print_progress(step: Progress) -> None:
    first = "".join(f" | a{i}: {value:8.4f}" for i, value in enumerate(step.coef[:3], 1))
    print(f"Iteration: {step.iteration:6} | MSE: {step.loss:8.5f}{first} | ... | b: {step.intercept:8.4f}")


def _parameter_lines(outcome: Outcome) -> Iterator[str]:
    yield "Learned parameters:"
    for i, value in enumerate(outcome.model.coef, 1):
        yield f" a{i:<2} = {value:8.4f}"
    yield f" b   = {outcome.model.intercept:8.4f}\n"


def _csharp_lines(outcome: Outcome) -> Iterator[str]:
    yield "\n--- Training Complete (Matrices with Bias on Boston Data) ---"
    yield from _parameter_lines(outcome)
    yield f"Sample predictions vs actual values:\n\n{'Sample No':>14}{'Predicted':>14}{'Actual':>14}\n"
    rows = range(len(outcome.actual))
    for i in sorted({*rows[:3], *rows[-3:]}):
        yield f"{i + 1:14}{outcome.predicted[i, 0]:14.4f}{outcome.actual[i, 0]:14.4f}"
    yield "\n" + yellow(f"MSE on test data: {outcome.test_mse:8.5f}")


def _ridge_lines(recipe: Recipe, outcome: Outcome) -> Iterator[str]:
    yield f"Ridge with l2 = {recipe.l2:g}: {recipe.iterations:,} steps at rate {recipe.learning_rate:g}"
    yield f"Seed {recipe.seed}: {outcome.model.rows:,} training and {len(outcome.actual):,} test rows\n"
    yield from _parameter_lines(outcome)
    yield f"MSE on training data: {outcome.train_mse:8.5f}"
    yield yellow(f"MSE on test data:     {outcome.test_mse:8.5f}")


def _spread(recipe: Recipe, table: Matrix, repeats: int) -> dict[str, Any]:
    """The losses over the splits of consecutive seeds."""
    if repeats < 1:
        raise InputError(f"--repeats must be at least 1; got {repeats}")
    outcomes = (_run_split(replace(recipe, seed=recipe.seed + i), table) for i in range(repeats))
    training, test = np.array([(outcome.train_mse, outcome.test_mse) for outcome in outcomes]).T
    return {
        "repeats": repeats,
        "train_mse": {name: np.percentile(training, rank) for name, rank in PERCENTILES.items()},
        "test_mse": {name: np.percentile(test, rank) for name, rank in PERCENTILES.items()},
        "test_below_train": np.mean(test < training),
    }


def _run_split(recipe: Recipe, table: Matrix) -> Outcome:
    try:
        return run(recipe, table)
    except InputError as error:
        raise InputError(f"in the split of seed {recipe.seed}, {error}") from None


def _spread_lines(figures: dict[str, Any]) -> Iterator[str]:
    yield f"MSE over {figures['repeats']:,} splits\n"
    yield " " * 8 + "".join(f"{name:>10}" for name in PERCENTILES)
    for label, key in ("training", "train_mse"), ("test", "test_mse"):
        yield f"{label:<8}" + "".join(f" {value:9.2f}" for value in figures[key].values())
    yield f"\nThe test loss is the lower one in {figures['test_below_train']:.0%} of the splits."


if __name__ == "__main__":
    sys.exit(main())
