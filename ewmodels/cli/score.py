"""Run the second stage alone: score what has been ingested."""

import argparse

from ewmodels.cli.options import add_nights
from ewmodels.modelling.kinds import KINDS
from ewmodels.site import Site


def arguments(parser: argparse.ArgumentParser) -> None:
    add_nights(parser)
    parser.add_argument("--only", choices=KINDS, help="score with this kind of model alone")


def execute(args: argparse.Namespace) -> None:
    Site.open(args.config).score(args.as_of, args.until, args.replace, args.accept_shrink, args.only)
