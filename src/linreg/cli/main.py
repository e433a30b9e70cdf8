"""`linreg`: fit a table, predict from a saved model, or show one."""

import argparse
import csv
import sys
from collections.abc import Sequence

from linreg import __version__
from linreg.api.fit import COVARIANCES
from linreg.cli.commands import run_fit, run_predict, run_show
from linreg.cli.terminal import Parser, UsageError, run_command

SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


def main(arguments: Sequence[str] | None = None) -> int:
    def command() -> None:
        options = _parser().parse_args(arguments)
        if "run" not in options:
            raise UsageError("give a command: fit, predict or show; see linreg --help")
        options.run(options)

    return run_command("linreg", command)


def _parser() -> Parser:
    parser = Parser(prog="linreg", description="Exact linear regression on tables of any length.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers()

    fit = commands.add_parser("fit", help="fit a table and print the result")
    fit.set_defaults(run=run_fit)
    _add_columns(fit)
    _add_method(fit)
    output = _add_report(fit)
    output.add_argument("--save", metavar="MODEL", help="write the model as JSON")
    output.add_argument("--plot", metavar="IMAGE", help="draw the diagnostics, as .png, .svg or .pdf")
    _add_files(fit)

    predict = commands.add_parser("predict", help="write a prediction for each row, as CSV")
    predict.set_defaults(run=run_predict)
    predict.add_argument("model", metavar="MODEL", help="a file that fit --save wrote")
    predict.add_argument("-o", "--output", metavar="OUT", help="the file to write (default: standard output)")
    _add_names(predict, "--keep", "columns to copy to the output")
    predict.add_argument(
        "--interval", choices=("prediction", "confidence"), help="add bounds for a new observation, or for the mean"
    )
    predict.add_argument("--level", type=_share, default=0.95, help="of the interval (default: 0.95)")
    predict.add_argument("--weights", metavar="NAME", help="the column with each new observation's precision")
    _add_files(predict)

    show = commands.add_parser("show", help="print a saved model")
    show.set_defaults(run=run_show)
    show.add_argument("model", metavar="MODEL", help="a file that fit --save wrote")
    _add_report(show)
    return parser


def _add_columns(parser: Parser) -> None:
    group = parser.add_argument_group("columns")
    group.add_argument("--target", action="append", metavar="NAME", help="may be repeated (default: the last column)")
    _add_names(group, "--features", "the columns to use (default: all others)")
    _add_names(group, "--categorical", "columns in which every value gets a term, as in a text column")
    group.add_argument("--weights", metavar="NAME", help="the column with each row's precision")
    group.add_argument("--frequencies", metavar="NAME", help="the column that says how often each row occurred")
    group.add_argument(
        "--missing", choices=("drop", "raise"), default="drop", help="for incomplete rows (default: drop and count)"
    )


def _add_method(parser: Parser) -> None:
    group = parser.add_argument_group("method")
    group.add_argument("--no-intercept", dest="intercept", action="store_false", help="fit through the origin")
    group.add_argument("--cov", type=_covariance, choices=COVARIANCES, help="standard errors (default: classical)")
    group.add_argument("--clusters", metavar="NAME", help="the column of groups for cluster-robust errors")
    group.add_argument("--l1", type=float, metavar="PENALTY", help="the lasso penalty")
    group.add_argument("--l2", type=float, metavar="PENALTY", help="the ridge penalty")
    group.add_argument(
        "--no-standardize", dest="standardize", action="store_false", help="penalise the columns in their own units"
    )
    group.add_argument("--cv", action="store_true", help="choose the penalty by cross-validation")
    group.add_argument("--folds", type=_folds, metavar="K", help="for --cv: a number, or loo (default: 5)")
    group.add_argument("--l1-ratio", type=float, metavar="R", help="for --cv: 1 is the lasso (default), 0 is ridge")
    group.add_argument("--penalties", type=_penalties, metavar="N|A,B", help="for --cv: how many (100), or which")
    group.add_argument("--rule", choices=("min", "1se"), help="for --cv: which penalty wins (default: min)")
    group.add_argument("--holdout", type=_share, metavar="SHARE", help="score the fit on rows kept out of it: 0.2")
    group.add_argument("--seed", type=_natural, default=0, metavar="N", help="for --cv and --holdout (default: 0)")
    group.add_argument("--threads", type=int, metavar="N", help="the most to use (default: all)")
    group.add_argument("--scheduler", metavar="ADDRESS", help="have the workers of this Dask cluster read the files")


def _add_report(parser: Parser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("output")
    group.add_argument("--json", action="store_true", help="print the results as JSON")
    group.add_argument("--level", type=_share, default=0.95, help="of the confidence intervals (default: 0.95)")
    return group


def _add_files(parser: Parser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="text, .gz, Parquet or .xlsx; - is standard input")
    group = parser.add_argument_group("reading, for when a message asks")
    _add_names(group, "--ignore", "columns to leave out")
    group.add_argument(
        "--separator", type=lambda text: SEPARATOR_NAMES.get(text, text), metavar="C", help="a character, tab or space"
    )
    group.add_argument("--decimal", metavar="MARK", help="a point or a comma")
    group.add_argument("--thousands", metavar="MARK", help="a point or a comma")
    group.add_argument("--header", type=_natural, metavar="LINE", help="the line with the names, or 0 for none")
    group.add_argument("--encoding", default="utf-8", metavar="NAME", help="such as cp1252 (default: utf-8)")
    group.add_argument("--sheet", metavar="NAME", help="of a workbook")


def _add_names(parser: argparse._ActionsContainer, flag: str, purpose: str) -> None:
    parser.add_argument(flag, type=_names, action="extend", metavar="A,B", help=purpose)


def _names(text: str) -> list[str]:
    """A name that holds a comma goes in double quotes."""
    names = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
    return [name for name in names if name]


def _covariance(text: str) -> str:
    return next((name for name in COVARIANCES if name.lower() == text.lower()), text)


def _share(text: str) -> float:
    try:
        if 0 < (share := float(text)) < 1:
            return share
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a number between 0 and 1, not {text!r}")


def _natural(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number, not {text!r}")
    return int(text)


def _folds(text: str) -> int | str:
    return text if text == "loo" else _natural(text)


def _penalties(text: str) -> int | list[float]:
    try:
        return int(text) if text.isdecimal() else [float(penalty) for penalty in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected a count or a list such as 0.1,1,10, not {text!r}") from None


if __name__ == "__main__":
    sys.exit(main())
