"""Run the second stage alone: score what has been ingested."""

import argparse

from ewmodels.cli.options import add_nights
from ewmodels.site import Site


def arguments(parser: argparse.ArgumentParser) -> None:
    add_nights(parser)


def execute(args: argparse.Namespace) -> None:
    Site.open(args.config).score(args.as_of, args.until, args.replace, args.accept_shrink)
