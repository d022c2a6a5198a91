"""Apply the retention settings, compact small files and expire old table versions."""

import argparse

from ewmodels.site import Site


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="only say which rows retention would delete")


def execute(args: argparse.Namespace) -> None:
    Site.open(args.config).maintain(args.dry_run)
