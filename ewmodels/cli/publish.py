"""Run the third stage alone: bring the derived tables up to date."""

import argparse

from ewmodels.site import Site


def arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def execute(args: argparse.Namespace) -> None:
    Site.open(args.config).publish()
