"""Simulates how a roster changes: early drops, late adds, reinstatements and changes of section."""

from dataclasses import replace

import numpy as np

from ewmodels.simulator.calendar import DAY, HOUR, Term, midnight
from ewmodels.simulator.registration import Enrollments
from ewmodels.simulator.untidiness import Untidiness

NO_ATTEMPT = ("", "left before the start", "left within add/drop", "changed section")
ATTEMPT, BEFORE_START, ADD_DROP, MOVED = range(4)
FINALS_DAYS = 8
"""The last days of a course, in which its final exam is sat and nobody may withdraw."""
SECOND_SECTION_SHARE = 0.3


def with_roster_changes(rows: Enrollments, term: Term, untidy: Untidiness) -> Enrollments:
    """Add early drops, late adds and reinstatements, and apply the registrar's deadlines to every drop."""
    count, rng = len(rows.student), untidy.rng
    start, length = midnight(term.start), term.days * DAY
    add_drop_ends = midnight(term.day(term.add_drop_days))

    def between(first: np.ndarray | float, last: np.ndarray | float) -> np.ndarray:
        return np.floor(first + rng.random(count) * (last - first))

    late = untidy.strikes("late add", count)
    enrolled_at = np.where(late, between((start + add_drop_ends) / 2, add_drop_ends - HOUR), rows.enrolled_at)
    dropped_at = np.maximum(rows.dropped_at, enrolled_at + HOUR)
    dropped_at[dropped_at >= midnight(term.day(term.days - FINALS_DAYS))] = np.nan
    shopping = untidy.strikes("drop within add/drop", count)
    dropped_at[shopping] = between(np.maximum(enrolled_at + 1, start), add_drop_ends)[shopping]
    never_came = untidy.strikes("drop before the start", count) & (enrolled_at < start)
    dropped_at[never_came] = between(enrolled_at + 1, start)[never_came]

    # A student who is dropped for an unpaid bill comes back when it is paid.
    paused_at = between(add_drop_ends, start + 0.4 * length)
    resumed_at = paused_at + between(2 * DAY, max(3 * DAY, 0.12 * length))
    reinstated = untidy.strikes("reinstatement", count) & ~(dropped_at < resumed_at + DAY)
    return replace(
        rows,
        enrolled_at=enrolled_at,
        dropped_at=dropped_at,
        paused_at=np.where(reinstated, paused_at, np.nan),
        resumed_at=np.where(reinstated, resumed_at, np.nan),
        no_attempt=np.select([dropped_at < start, dropped_at < add_drop_ends], [BEFORE_START, ADD_DROP], ATTEMPT),
        in_group=rng.random(count) < 0.5,
    )


def in_two_sections(
    rows: Enrollments, has_two: np.ndarray, term: Term, untidy: Untidiness
) -> tuple[Enrollments, Enrollments]:
    """Share the enrolments between first and second sections. A student who changes section is in both.

    `has_two` says which courses of the catalogue have a second section.
    """
    count, divided = len(rows.student), has_two[rows.course]
    second = divided & (untidy.rng.random(count) < SECOND_SECTION_SHARE)
    moved_at = (midnight(term.start) + untidy.rng.uniform(1, 1.5 * term.add_drop_days, count) * DAY).round()
    settled = (rows.enrolled_at < moved_at) & ~(rows.dropped_at < moved_at + 2 * DAY) & np.isnan(rows.paused_at)
    moves = divided & ~second & settled & untidy.strikes("section change", count)
    leaving = replace(
        rows, dropped_at=np.where(moves, moved_at, rows.dropped_at), no_attempt=np.where(moves, MOVED, rows.no_attempt)
    )
    joining = replace(rows, enrolled_at=np.where(moves, moved_at, rows.enrolled_at))
    return leaving.only(~second), joining.only(second | moves)
