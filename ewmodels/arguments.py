"""Reads dates and lists as a person or a program gives them."""

from collections.abc import Sequence
from datetime import date, timedelta

from ewmodels.errors import UserError

type Day = date | str
"""A date, or its text as YYYY-MM-DD."""
MOST_NIGHTS = 1000


def as_date(day: Day) -> date:
    """Return the plain date, also of a datetime or a pandas timestamp."""
    if isinstance(day, date):
        return date(day.year, day.month, day.day)
    try:
        return date.fromisoformat(str(day).strip())
    except ValueError:
        raise UserError(f"{day!r} is not a date; write it as YYYY-MM-DD") from None


def optional_date(day: Day | None) -> date | None:
    return None if day is None else as_date(day)


def as_names(names: Sequence[str] | str | None) -> list[str] | None:
    """Return a list of names, which may be given as one text with commas."""
    given = names.split(",") if isinstance(names, str) else map(str, names or ())
    return [name.strip() for name in given if name.strip()] or None


def nights_between(first: date, until: date | None) -> list[date]:
    last = until or first
    if last < first:
        raise UserError(f"--until {last} is before the first night, {first}. Give the first with --as-of.")
    if (last - first).days >= MOST_NIGHTS:
        raise UserError(f"A backfill covers at most {MOST_NIGHTS:,} nights. Run it in parts, oldest first.")
    return [first + timedelta(n) for n in range((last - first).days + 1)]
