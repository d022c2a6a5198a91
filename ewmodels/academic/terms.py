"""Decides which terms are regular, and which are sessions that most students skip."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from enum import IntEnum

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.results import EARLY_NIGHT, LATE_NIGHT

SHORT_SHARE, SMALL_SHARE = 0.6, 1 / 3
"""Under these shares of the usual term's days or registrations, a term is not regular."""
NEVER_SHORT_DAYS = 70
"""A quarter or a semester is a full term, even beside terms that last a year."""
_USUAL_DAYS = 2 * 366
_SAME_SEASON_DAYS = 21
_SLACK, _A_YEAR = timedelta(14), timedelta(366)


@dataclass(frozen=True)
class Term:
    id: str
    start: date
    end: date
    optional: bool | None = None

    @property
    def days(self) -> int:
        return (self.end - self.start).days + 1


@dataclass(frozen=True)
class Passage:
    """A regular term, and the next regular one, to which its students are expected to return."""

    term: Term
    following: Term | None
    """None if `terms` does not list it yet."""
    returns: tuple[str, ...]
    """The terms in which a registration counts as returning: that one, and any that runs beside it."""


class Regularity(IntEnum):
    """How sure it is that a term is regular, surest first."""

    REGULAR = 0
    SMALL = 1  # It may be a regular term whose registration has only begun.
    SHORT = 2
    OPTIONAL = 3


def read_terms(terms: DataFrame) -> list[Term]:
    return [Term(*row) for row in terms.select("term_id", "start_date", "end_date", "optional").collect()]


def registrations_by_term(grades: DataFrame) -> dict[str, int]:
    counts = grades.groupBy("term_id").agg(F.count_distinct("student_id", "course_code"))
    return {row[0]: row[1] for row in counts.collect()}


def regularity(term: Term, terms: Sequence[Term], registrations: Mapping[str, int]) -> Regularity:
    """Judge a term by the site's word, else by its length and size beside the usual term from two years before on."""
    if term.optional is not None:
        return Regularity.OPTIONAL if term.optional else Regularity.REGULAR
    recent = [other for other in terms if (term.start - other.start).days <= _USUAL_DAYS and not other.optional]
    sizes = {other: size for other in recent if (size := registrations.get(other.id))}
    if not sizes:
        return Regularity.REGULAR
    usual_days = _weighted_median([(other.days, size) for other, size in sizes.items()])
    if term.days < min(SHORT_SHARE * usual_days, NEVER_SHORT_DAYS):
        return Regularity.SHORT
    # A term that is still filling will come to the size that it had a year ago.
    expected = max((size for other, size in sizes.items() if _a_year_apart(other, term)), default=0)
    usual_size = _weighted_median([(size, size) for size in sizes.values()])
    small = max(expected, registrations.get(term.id, 0)) < SMALL_SHARE * usual_size
    return Regularity.SMALL if small else Regularity.REGULAR


def next_regular_terms(coming: Sequence[Term], terms: Sequence[Term], registrations: Mapping[str, int]) -> list[Term]:
    """Return the first regular term of those `coming`, or with none the first of those that are nearest to regular.

    A term of full length that starts on the same day, as another school's may, is returned with it.
    """
    judged = {term: regularity(term, terms, registrations) for term in coming}
    first = min(coming, key=lambda term: (judged[term], term.start))
    return [
        term for term in coming if term.start == first.start and judged[term] <= max(judged[first], Regularity.SMALL)
    ]


def passage(term: Term, terms: Sequence[Term], registrations: Mapping[str, int], night: date) -> Passage | None:
    """Return a term's passage, or None if it is not regular. Only terms begun before `night` tell by their size."""
    sizes = {other.id: registrations.get(other.id, 0) for other in terms if other.start < night}
    if regularity(term, terms, sizes) != Regularity.REGULAR or not sizes.get(term.id):
        return None
    later = [other for other in terms if term.end - _SLACK < other.start <= term.end + _A_YEAR and other != term]
    for other in later:
        # With no year before it to go by, a coming term is judged by its length alone.
        if other.id not in sizes and not any(sizes.get(past.id) and _a_year_apart(past, other) for past in terms):
            sizes[other.id] = sizes[term.id]
    if not (regular := [other for other in later if regularity(other, terms, sizes) == Regularity.REGULAR]):
        return Passage(term, None, ())
    following = min(regular, key=lambda other: (other.start, -sizes.get(other.id, 0), other.id))
    beside = (o.id for o in later if o.end > following.start + _SLACK and o.start < following.end - _SLACK)
    return Passage(term, following, tuple(sorted({following.id, *beside})))


def current_passages(terms: Sequence[Term], registrations: Mapping[str, int], night: date) -> list[Passage]:
    """Return the passages whose term had begun by this night, and whose next term had not."""
    recent = (passage(term, terms, registrations, night) for term in terms if term.start < night <= term.end + _A_YEAR)
    return [p for p in recent if p and night <= (p.following.start if p.following else p.term.end + 4 * _SLACK)]


def nights_within(term: Term) -> list[date]:
    """Return the two nights on which a past term stands for a running one: an early night and a late one."""
    return [term.start + timedelta(round(share * term.days)) for share in (EARLY_NIGHT, LATE_NIGHT)]


def _a_year_apart(earlier: Term, later: Term) -> bool:
    gaps = ((later.start - earlier.start).days, (later.end - earlier.end).days)
    return all(abs(gap - 365) <= _SAME_SEASON_DAYS for gap in gaps)


def _weighted_median(weighted: list[tuple[int, int]]) -> int:
    """Return the value that the middle registration has, so that many small sessions do not set what is usual."""
    remaining = sum(weight for _, weight in weighted) / 2
    for value, weight in sorted(weighted):
        if (remaining := remaining - weight) <= 0:
            return value
    raise ValueError("There are no registrations.")
