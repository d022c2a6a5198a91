"""Argument types that several commands share."""

import argparse
from datetime import date

from ewmodels.arguments import as_date
from ewmodels.errors import UserError


def day(text: str) -> date:
    try:
        return as_date(text)
    except UserError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def add_nights(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--as-of", metavar="DATE", type=day, help="as known at 00:00 on this day (default: today)")
    parser.add_argument("--until", metavar="DATE", type=day, help="also every night up to this one")
    parser.add_argument("--replace", action="store_true", help="score older published nights again")
    add_accept_shrink(parser)


def add_accept_shrink(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--accept-shrink", action="store_true", help="go ahead even if many stored rows would be removed"
    )


def add_config(parser: argparse.ArgumentParser) -> None:
    """Add --config. Each level of a command accepts it, so it has no default that would undo an earlier one."""
    where = "the site's settings (default: $EW_CONFIG, else ./ew.toml)"
    parser.add_argument("--config", metavar="PATH", default=argparse.SUPPRESS, help=where)
