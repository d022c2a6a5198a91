"""Run the third stage alone: bring the derived tables up to date."""

import argparse

from ewmodels.site import Site


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add nothing, since this command takes no arguments."""


def execute(args: argparse.Namespace) -> None:
    Site.open(args.config).publish()
