"""An advising office with lists of three, through three weeks of a term that has since ended."""

import json
from datetime import UTC, date, datetime

from tests.college import FORMULA, INPUTS, MARKUP, College, october, rows, score

ZOE = "Zoë/1"
SETTINGS = "[worklist]\nsize = 3\n[privacy]\nmin_cell = 2\nshare_with_instructors = true\n"
NIGHTS = (6, 7, 8, 13, 20)
"""The first, fourth and fifth are Mondays."""
RISKS = {
    # Reached on the 6th, and later much worse.
    "a": (0.80, 0.80, 0.80, 0.82, 0.95),
    # Not reached on the 6th.
    "b": (0.75, 0.60, 0.60, 0.75, 0.75),
    # Clear on the 7th alone.
    "c": (0.70, 0.30, 0.70, 0.70, 0.55),
    # Overtakes the others in the middle of the first week.
    "d": (0.65, 0.90, 0.90, 0.90, 0.90),
    "e": (0.60, 0.60, 0.60, 0.60, 0.60),
    "clear": (0.10,) * 5,
    "007": (0.55,) * 5,
    "late": (0.20, 0.20, 0.95, 0.95, 0.95),
    "alone": (0.60,) * 5,
}
ADVISERS = dict.fromkeys(("a", "b", "c", "d", "e", "clear"), "kim") | {"007": ZOE, "late": ZOE, "alone": None}
FAILED = ("a", "d", "e", "clear", "late")


def at(day, hour=15):
    return datetime(2025, 10, day, hour, tzinfo=UTC)


def group(student):
    return "first" if student in ("a", "b", "c", "d") else MARKUP


def scores(day, run="run-1"):
    found = [score(october(day), student, "MATH-F", risks[NIGHTS.index(day)], run) for student, risks in RISKS.items()]
    return [row | {"calibrated": True} for row in (*found, score(october(day), "007", "HIST-F", 0.6, run))]


def office(folder, nights=NIGHTS):
    enrollments = [
        {"student_id": student, "course_id": "MATH-F", "outcome": "fail" if student in FAILED else "pass"}
        for student in RISKS
    ]
    site = College(folder).fill(
        terms=[term | {"withdrawal_deadline": date(2025, 10, 29)} for term in INPUTS["terms"]],
        enrollments=[*enrollments, {"student_id": "007", "course_id": "HIST-F", "outcome": "pass"}],
        grades=[],
        grade_forecast=[],
        students=[
            {"student_id": student, "adviser_id": adviser, "audit": json.dumps({"group": group(student)})}
            for student, adviser in ADVISERS.items()
        ],
        outreach=rows(
            "student_id contacted_at kind result delivered",
            ("a", at(6), "call", None, "1"),
            ("b", at(6), "call", None, "1"),
            ("b", at(6), "call", "No Answer", "2"),
            ("007", at(19), FORMULA, "Café: left a voice-mail", "1"),
            # From an earlier term.
            ("d", datetime(2025, 4, 1, tzinfo=UTC), "call", None, "1"),
        ),
        instructors=rows(
            "course_id instructor_id delivered", ("MATH-F", "gone", "1"), ("MATH-F", "pat", "2"), ("HIST-F", "sam", "1")
        ),
        course_risk=[row for day in nights for row in scores(day)],
    )
    site.configure(SETTINGS)
    return site
