"""Run one night, or a backfill: ingest, score, publish."""

import argparse

from ewmodels.cli.options import add_nights
from ewmodels.site import Site


def arguments(parser: argparse.ArgumentParser) -> None:
    add_nights(parser)


def execute(args: argparse.Namespace) -> None:
    Site.open(args.config).run(args.as_of, args.until, args.replace, args.accept_shrink)
