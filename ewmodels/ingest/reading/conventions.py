"""Infers how one file writes dates and numbers from all of its rows. What they leave open is never guessed."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
from pyarrow import compute as pc

from ewmodels.ingest.reading.fields import Field
from ewmodels.settings.sources import SourceSettings

TIMES = ("date", "timestamp", "deadline")
NUMBERS = ("double", "int", "grade")
NOTHING = ("", "NULL", "\\N")
"""The texts that stand for an empty value in any column."""
NO_NAME = ("N/A", "#N/A", "NAN", "-", "--", "?", ".", "(NULL)", "<NULL>", "[NULL]", "<NA>", "(BLANK)")
"""The texts that stand for an empty value in an optional column of ids or choices."""
NO_VALUE = (*NOTHING, *NO_NAME, "NA", "NAT", "NONE", "NIL", "TBA", "TBD", "UNKNOWN")
"""The texts that stand for an empty value in a column of numbers or flags."""
NO_DATE = (
    *NO_VALUE,
    *("0", "0.0", "-1", "//", "/ /", "00000000", "99999999", "00/00/0000", "00/00/00", "99/99/9999", "9999-99-99"),
    *(f"0000-00-00{time}" for time in ("", " 00:00", " 00:00:00", "T00:00:00", "T00:00:00Z")),
    *("INFINITY", "-INFINITY"),
)

ZONE = r" ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)"
ISO_TIME = rf"(?:[+-]\d{{0,2}})?\d{{4}}-\d\d?-\d\d?(?:[T ]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:{ZONE})?)?"
PLAIN_NUMBER = r"-?\d+(?:\.\d+)?(?:E-?\d+)?"
FLOAT_ID = r"\d{3,}\.0"
OVER_12 = r"(?:1[3-9]|[23]\d)"


@dataclass(frozen=True)
class Conventions:
    date_order: str | None = None
    decimal: str | None = None
    day_numbers: str | None = None
    semicolons: bool = False
    by_hand: bool = False
    """Whether it is text that may have been through a spreadsheet or an editor."""
    plain: frozenset[str] = frozenset()
    """Fields seen only as ISO dates or bare numbers, which are parsed without the costly search for other spellings."""
    float_ids: frozenset[str] = frozenset()
    """Id fields in which every value is like 1001.0, as pandas writes a column of whole numbers that has a gap."""


class Evidence:
    """Gathers what a file's values show of its conventions, a batch at a time."""

    def __init__(self, fields: Sequence[Field]) -> None:
        self._types = {field.name: field.type for field in fields if field.type in (*TIMES, *NUMBERS, "id")}
        self._orders: set[str] = set()
        self._marks: set[str] = set()
        self._seen: set[str] = set()
        self._irregular: set[str] = set()
        self._ids_with_values: set[str] = set()

    def wants(self, name: str) -> bool:
        """Say whether more of a field's values could change the verdict."""
        return name in self._types and not (self._types[name] == "id" and name in self._irregular)

    def add(self, name: str, texts: Sequence[str | bytes | None] | pa.Array) -> None:
        kind = self._types[name]
        values = pc.utf8_upper(pc.utf8_trim_whitespace(pc.unique(pa.array(texts, pa.string())).drop_null()))
        values = values.filter(pc.invert(pc.is_in(values, pa.array(NO_DATE if kind in TIMES else NO_VALUE))))
        self._seen.add(name)
        usual = ISO_TIME if kind in TIMES else FLOAT_ID if kind == "id" else PLAIN_NUMBER
        if len(irregular := values.filter(pc.invert(_matches(values, usual)))):
            self._irregular.add(name)
        if kind in TIMES:
            for order, pattern in (("day-first", rf"{OVER_12}[/-]\d\d?"), ("month-first", rf"\d\d?[/-]{OVER_12}")):
                if pc.any(_matches(irregular, rf"{pattern}[/-]\d.*")).as_py():
                    self._orders.add(order)
        elif kind in NUMBERS:
            # A mark is the decimal one unless it could be setting off thousands.
            values = values.filter(pc.invert(_matches(values, r"-?[1-9]\d{0,2}(?:(?:\.\d{3})+|(?:,\d{3})+)")))
            self._marks |= {mark for mark in ".," if pc.any(_matches(values, rf"-?[\d.,]*[{mark}]\d+ ?%?")).as_py()}
        elif len(values):
            self._ids_with_values.add(name)

    def conventions(self, source: SourceSettings, *, by_hand: bool, semicolons: bool = False) -> Conventions:
        decimal = source.decimal or _only(self._marks)
        regular = {name: kind for name, kind in self._types.items() if name in self._seen - self._irregular}
        point = decimal == "." or not (decimal or semicolons)
        return Conventions(
            date_order=source.date_order or _only(self._orders),
            decimal=decimal,
            day_numbers=source.day_numbers,
            semicolons=semicolons,
            by_hand=by_hand,
            plain=frozenset(name for name, kind in regular.items() if kind in TIMES or (kind in NUMBERS and point)),
            float_ids=frozenset(self._ids_with_values - self._irregular),
        )


def _matches(values: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(values, f"^(?:{pattern})$")


def _only(found: set[str]) -> str | None:
    return next(iter(found)) if len(found) == 1 else None
