"""Forecast the grade of every registration in a term."""

import argparse

from ewmodels.cli.options import add_accept_shrink, day
from ewmodels.site import Site


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--term", metavar="TERM", help="default: each coming term whose inputs have changed")
    parser.add_argument(
        "--as-of", metavar="DATE", type=day, help="default: today or the term's start, whichever is earlier"
    )
    parser.add_argument("--replace", action="store_true", help="forecast the coming terms again for an older night")
    add_accept_shrink(parser)


def execute(args: argparse.Namespace) -> None:
    Site.open(args.config).forecast(args.term, args.as_of, args.accept_shrink, args.replace)
