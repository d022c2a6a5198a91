"""Infers how one file writes dates and numbers from its first rows. What they leave open is never guessed."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ewmodels.ingest.reading.fields import Field
from ewmodels.settings.sources import SourceSettings

TIMES = ("date", "timestamp", "deadline")
NUMBERS = ("double", "int", "grade")
NOTHING = ("", "NULL", "\\N")
"""The texts that stand for an empty value in any column."""
NO_VALUE = (*NOTHING, "NA", "N/A", "#N/A", "NAN", "NAT", "NONE", "-", "--", "?", "0000-00-00", "0000-00-00 00:00:00")
"""The texts that stand for an empty value in a column of dates, numbers or flags."""

ZONE = r" ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)"
ISO_TIME = rf"(?:[+-]\d{{0,2}})?\d{{4}}-\d\d?-\d\d?(?:[T ]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:{ZONE})?)?"


@dataclass(frozen=True)
class Conventions:
    date_order: str | None = None
    decimal: str | None = None
    semicolons: bool = False
    by_hand: bool = False
    """Whether it is text that may have been through a spreadsheet or an editor."""
    plain: frozenset[str] = frozenset()
    """Fields seen only as ISO dates or bare numbers, which are parsed without the costly search for other spellings."""


def observed_conventions(
    fields: Sequence[Field],
    sample: Mapping[str, list[str]],
    whole: bool,
    source: SourceSettings,
    semicolons: bool = False,
) -> Conventions:
    """Infer a file's conventions from a sample. `sample` has each field's first values, or all of them if `whole`."""
    orders, marks, plain = set(), set(), set()
    for field in fields:
        if field.type not in TIMES + NUMBERS:
            continue
        values = {value.strip().upper() for value in sample.get(field.name, [])}.difference(NO_VALUE)
        if field.type in TIMES:
            usual = all(re.fullmatch(ISO_TIME, value) for value in values)
            for pair in filter(None, (re.match(r"(\d\d?)[/-](\d\d?)[/-]\d", value) for value in values)):
                orders |= {
                    order for order, part in (("day-first", pair[1]), ("month-first", pair[2])) if int(part) > 12
                }
        else:
            usual = all(re.fullmatch(r"-?\d+(\.\d+)?(E-?\d+)?", value) for value in values)
            # A mark is the decimal one unless it could be setting off thousands.
            for value in values:
                if (last := re.fullmatch(r"-?[\d.,]*([.,])\d+ ?%?", value)) and not re.fullmatch(
                    r"-?[1-9]\d{0,2}(?:([.,])\d{3})(?:\1\d{3})*", value
                ):
                    marks.add(last[1])
        if usual and (values or whole):
            plain.add(field.name)
    decimal = source.decimal or (marks.pop() if len(marks) == 1 else None)
    if decimal == "," or (semicolons and not decimal):
        plain -= {field.name for field in fields if field.type in NUMBERS}
    order = source.date_order or (orders.pop() if len(orders) == 1 else None)
    return Conventions(order, decimal, semicolons, bool(sample), frozenset(plain))
