"""Argument types that several commands share."""

import argparse
from datetime import date


def day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date; write it as YYYY-MM-DD") from None


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def add_nights(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--as-of", metavar="DATE", type=day, help="as known at 00:00 on this day (default: today)")
    parser.add_argument("--until", metavar="DATE", type=day, help="also every night up to this one")
    parser.add_argument("--replace", action="store_true", help="score older published nights again")


def add_config(parser: argparse.ArgumentParser) -> None:
    """Accepted at each level of a command, with no default that would undo an earlier one."""
    where = "the site's settings (default: $EW_CONFIG, else ./ew.toml)"
    parser.add_argument("--config", metavar="PATH", default=argparse.SUPPRESS, help=where)
