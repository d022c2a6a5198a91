"""The terms and dates of an LMS's courses, and which endings of access are drops."""

from datetime import date, datetime

import pyarrow as pa
import pytest

from ewmodels.academic.drops import one_a_student, with_closing
from ewmodels.academic.placement import placed
from ewmodels.academic.tables import TERMS
from ewmodels.runtime.frames import materialize
from tests.frames import frame

CALENDAR = "term_id,start_date,end_date\nSU,2025-06-02,2025-08-01\nFA,2025-08-25,2025-12-12\nSP,2026-01-12,2026-05-08"
DATES = ("start_date", "end_date", "term_start", "term_end", "closed_on", "listed_start", "listed_end")
TEXTS = (
    "lms_course",
    "course_id",
    "term_id",
    "course_code",
    "mapped_term",
    "mapped_code",
    "title",
    "department",
    "left_out",
)


def course(name, start, end, *deadlines):
    """A course that takes its dates from the LMS's term."""
    days = [day and date.fromisoformat(day) for day in (start, end, *deadlines)]
    return dict.fromkeys(TEXTS[:4], name) | {"term_start": days[0], "term_end": days[1], "deadlines": days[2:]}


def place(spark, calendar, *courses):
    types = dict.fromkeys(TEXTS, pa.string()) | dict.fromkeys(DATES, pa.date32()) | {"deadlines": pa.list_(pa.date32())}
    rows = spark.createDataFrame(pa.Table.from_pylist(list(courses), pa.schema(types)))
    return materialize(placed(rows, calendar, keep_undated=False, has_terms=True))


def spans(courses):
    return {
        row.course_id: row.left_out or f"{row.term_id} {row.start_date} {row.end_date}" for row in courses.collect()
    }


def test_a_course_is_in_the_registrars_term_in_which_it_was_taught(spark):
    courses = [
        course("year-long term", "2025-08-25", "2026-08-25", "2025-09-10"),
        course("no end", "2025-08-18", None),
        course("spring of the year", "2025-08-25", "2026-08-25", "2026-02-01", "2026-04-01"),
        course("made in June", "2025-06-10", "2026-06-10", "2025-09-10", "2025-11-10"),
        course("copied", "2025-08-25", "2026-08-25", "2025-06-10", "2025-06-20"),
        course("ongoing", "2015-01-01", None, "2024-09-09", "2024-10-07", "2025-09-22", "2025-10-20", "2025-11-24"),
        course("whole year", "2025-08-25", "2026-08-25", "2025-09-10", "2025-11-10", "2026-02-01", "2026-04-01"),
    ]
    assert spans(place(spark, frame(spark, TERMS, CALENDAR), *courses)) == {
        **dict.fromkeys(("year-long term", "no end", "made in June", "copied", "ongoing"), "FA 2025-08-25 2025-12-12"),
        "spring of the year": "SP 2026-01-12 2026-05-08",
        "whole year": "FA 2025-08-25 2026-04-15",
    }


def test_with_no_registrar_a_default_end_gives_way_to_the_deadlines(spark):
    courses = [course("a", "2025-08-25", "2026-08-25", "2025-12-15"), course("b", "2025-08-25", None)]
    found = spans(place(spark, frame(spark, TERMS, CALENDAR).limit(0), *courses))
    assert found == {"a": "a 2025-08-25 2025-12-29", "b": "no dated term"}


@pytest.fixture(scope="module")
def ended(spark):
    """The LMS's term runs into January, but the work is done by 1 December."""
    spells = [
        *(("closed", f"s{n}", "08-01", "12-04") for n in range(3)),
        ("closed", "left", "08-01", "10-01"),
        *(("open", f"t{n}", "08-01", None) for n in range(3)),
        ("open", "finished", "08-01", "12-16"),
        ("open", "late leaver", "08-01", "11-28"),
        ("open", "back", "08-01", "09-20"),
        ("open", "back", "10-05", None),
        ("open", "other section", "08-01", "09-20"),
        ("open", "other section", "09-20", None),
    ]
    rows = [
        (name, name, who, who, *(day and datetime.fromisoformat(f"2025-{day}T12:00Z") for day in days))
        for name, who, *days in spells
    ]
    schema = "lms_course string, course_id string, lms_user string, student_id string, "
    schema += "enrolled_at timestamp, dropped_at timestamp"
    members = spark.createDataFrame(rows, schema)
    listed = [course(name, "2025-08-25", "2026-01-20", "2025-12-01") for name in ("closed", "open")]
    courses = materialize(with_closing(place(spark, frame(spark, TERMS, CALENDAR).limit(0), *listed), members, "UTC"))
    members = members.join(courses.drop("course_id"), "lms_course").selectExpr(
        "*", "false as concluded", "false as set_by_hand", "88.0 as final_score", "'' as section_id", "'' as own_code"
    )
    return spans(courses), {row.student_id: row for row in one_a_student(members, "UTC").collect()}


def test_access_that_ends_after_the_work_is_done_is_no_drop(ended):
    courses, students = ended
    assert {who for who, row in students.items() if row.dropped_at} == {"left", "late leaver"}
    assert courses == {"closed": "closed 2025-08-25 2025-12-04", "open": "open 2025-08-25 2026-01-20"}


def test_a_return_after_a_gap_is_a_second_spell_and_a_change_of_section_is_not(ended):
    back, moved = ended[1]["back"], ended[1]["other section"]
    assert [day.month for day in (back.first_enrolled_at, back.first_dropped_at, back.enrolled_at)] == [8, 9, 10]
    assert (moved.first_dropped_at, moved.enrolled_at.month) == (None, 8)
