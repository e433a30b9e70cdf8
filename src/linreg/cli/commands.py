"""What `linreg fit`, `linreg predict` and `linreg show` do."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from importlib import import_module
from threading import Thread
from typing import Any

from linreg import Model, Table, fit, fit_cv, load
from linreg.cli.holdout import Holdout
from linreg.cli.progress import with_progress
from linreg.cli.terminal import UsageError, check_outputs
from linreg.moments.second_pass import require_second_pass
from linreg.output import replacing
from linreg.sources.block import Block, Source
from linreg.sources.open import open_rows
from linreg.tables.table import STANDARD_INPUT

FIT_OPTIONS = ("l1", "l2", "cov", "clusters")
SEARCH_OPTIONS = ("folds", "l1_ratio", "penalties", "rule")


def run_fit(options: Namespace) -> None:
    method, settings = _choose_method(options)
    check_outputs([options.save, options.plot], options.files)
    if options.plot:
        from linreg.results.plots import check_destination

        check_destination(options.plot)
    if options.threads and options.threads > 0:
        os.environ["POLARS_MAX_THREADS"] = os.environ["OMP_NUM_THREADS"] = str(options.threads)
    with _open_files(options) as source:
        if not isinstance(source, Block):  # the p-values' library takes a tenth of a second, so load it meanwhile
            Thread(target=import_module, args=("scipy.special",)).start()
        _fit_and_report(source, partial(method, **settings), options)


def _open_files(options: Namespace) -> AbstractContextManager[Source]:
    if options.scheduler:
        from linreg.cli.cluster import files_on_cluster

        return files_on_cluster(_table(options), options)
    roles = (options.target, options.weights, options.frequencies, options.clusters)
    source = open_rows(_table(options), *roles, options.missing, options.features, options.categorical)
    return nullcontext(with_progress(source))


def _fit_and_report(source: Source, method: Callable[[Source], Model], options: Namespace) -> None:
    for purpose, wanted in ("plots", options.plot), ("holdout scores", options.holdout):
        if wanted:
            require_second_pass(source, purpose)
            source = source.numbered()
    holdout = Holdout(options.holdout, options.seed) if options.holdout else None
    training = holdout.training(source) if holdout else source
    model = method(training)
    score = holdout.score(model, source) if holdout else None
    if options.save:
        model.save(options.save)
    if options.plot:
        model.plot(training, path=options.plot)
    if options.json:
        _print_json(model.to_dict(options.level) | ({"holdout": score._asdict()} if score else {}))
    else:
        print(model.summary(options.level) + (f"\n\n{score.describe()}" if score else ""))


def run_predict(options: Namespace) -> None:
    from linreg.cli.predictions import write_predictions
    from linreg.sources.columns import Request
    from linreg.sources.streams import Files

    if options.weights and options.interval != "prediction":
        raise UsageError("--weights matters only to --interval prediction")
    output = None if options.output == STANDARD_INPUT else options.output
    check_outputs([output], [options.model, *options.files])
    model = load(options.model)
    files = Files(_table(options), Request([], weights=options.weights, like=model.terms.schema))
    with replacing(output) if output else nullcontext(sys.stdout.buffer) as file:
        write_predictions(model, files.read(options.keep or ()), options.interval, options.level, file)


def run_show(options: Namespace) -> None:
    model = load(options.model)
    if options.json:
        _print_json(model.to_dict(options.level))
    else:
        print(model.summary(options.level))


def _choose_method(options: Namespace) -> tuple[Callable[..., Model], dict[str, Any]]:
    """`fit` or `fit_cv`, and its keywords. Any option of the search asks for the search."""
    plain, search = (
        {name: value for name in names if (value := getattr(options, name)) is not None}
        for names in (FIT_OPTIONS, SEARCH_OPTIONS)
    )
    shared = {name: getattr(options, name) for name in ("intercept", "standardize", "threads")}
    if not (options.cv or search):
        return fit, shared | plain
    if plain:
        raise UsageError(f"--{next(iter(plain))} does not go with cross-validation, which chooses a penalty itself")
    return fit_cv, shared | search | {"seed": options.seed}


def _table(options: Namespace) -> Table:
    if options.files.count(STANDARD_INPUT) > 1:
        raise UsageError("standard input can be read only once")
    names = ("separator", "decimal", "thousands", "encoding", "sheet", "header")
    return Table(options.files, ignore=options.ignore or (), **{name: getattr(options, name) for name in names})


def _print_json(document: dict[str, Any]) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))
