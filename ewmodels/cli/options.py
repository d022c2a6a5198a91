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
