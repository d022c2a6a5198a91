"""Says why a student is on this week's list."""

from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any

from ewmodels.serving.worklist.priority import CLOSING_DAYS, LAST_DAYS
from ewmodels.text import counted, percent

LEAST_CHANGE = 0.05


def why_now(student: Mapping[str, Any]) -> str:
    """Word a row of `ranked_students`."""
    return " ".join(f"{sentence}." for sentence in _sentences(student))


def _sentences(student: Mapping[str, Any]) -> Iterator[str]:
    course, contact, flagged = student["main"], student["contact"], len(student["flagged_courses"])
    if course["worse"]:
        yield f"Worse since the contact on {_day(course['reached_on'])}: {_how_much_worse(course)}"
    else:
        yield _trend(course)
    if flagged > 1:
        every = "both" if flagged == 2 else f"all {flagged}"
        yield f"Flagged in {every if flagged == student['courses'] else f'{flagged} of {student["courses"]}'} courses"
    if student["leave_at_risk"]:
        yield f"The chance of not returning next term is {percent(student['leave_probability'])}"
    to_withdraw, to_end = course["days_to_withdraw"], course["days_to_end"]
    if to_end is not None and to_end < LAST_DAYS:
        yield f"The course ends {_when(to_end)}"
    elif to_withdraw is not None and to_withdraw < CLOSING_DAYS:
        yield f"The last day to withdraw {'has passed' if to_withdraw < 0 else f'is {_when(to_withdraw)}'}"
    if contact and not contact["reached"] and contact["contacted_on"] >= (course["start_date"] or date.min):
        yield f"Not reached on {_day(contact['contacted_on'])}"


def _trend(course: Mapping[str, Any]) -> str:
    risk, change, opening = course["risk"], course["risk_change_7d"], "Newly flagged: risk"
    if course["for_silence"]:
        return "Flagged for a long silence"
    if course["newly_flagged"] or (change or 0) >= LEAST_CHANGE:
        return f"{opening if course['newly_flagged'] else 'Risk'} rose{_span(course, change)} in a week"
    if not course["calibrated"]:
        return "Among the highest risks"
    return f"Risk is {'still ' * (change is not None)}{percent(risk)}"


def _how_much_worse(course: Mapping[str, Any]) -> str:
    if course["worse"] == "missing":
        return f"{course['more_missing']} more assignments are missing"
    return "this course is now flagged" if course["worse"] == "flag" else f"risk rose{_span(course, course['rise'])}"


def _span(course: Mapping[str, Any], rise: float) -> str:
    """Return the two ends of a rise, if the risk is a probability."""
    before, now = percent(course["risk"] - rise), percent(course["risk"])
    return f" from {before} to {now}" if course["calibrated"] and before != now else ""


def _when(days: int) -> str:
    return f"in {counted(days, 'day')}" if days else "today"


def _day(day: date) -> str:
    return f"{day.day} {day:%b}"
