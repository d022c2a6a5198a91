"""Load what is new in the sources, and bucket it."""

import argparse

from ewmodels.cli.options import add_accept_shrink
from ewmodels.site import Site


def arguments(parser: argparse.ArgumentParser) -> None:
    add_accept_shrink(parser)


def execute(args: argparse.Namespace) -> None:
    Site.open(args.config).ingest(args.accept_shrink)
