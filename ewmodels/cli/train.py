"""Train a model, test it, and put it live if it passes."""

import argparse

from ewmodels.cli.options import day
from ewmodels.modelling.kinds import KINDS
from ewmodels.site import Site


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument(
        "--as-of", metavar="DATE", type=day, help="learn from what had finished by then (default: today)"
    )
    parser.add_argument("--terms", metavar="A,B", help="learn from these terms only")


def execute(args: argparse.Namespace) -> None:
    Site.open(args.config).train(args.kind, args.as_of, args.terms)
