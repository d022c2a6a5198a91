"""Load what is new in the sources, and bucket it."""

import argparse

from ewmodels.site import Site


def arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def execute(args: argparse.Namespace) -> None:
    Site.open(args.config).ingest()
