from datetime import date

import pytest

from ewmodels.academic import outcomes
from ewmodels.academic.grade_records import grade_versions
from ewmodels.academic.roster import course_calendar
from ewmodels.academic.tables import COURSES, ENROLLMENTS, GRADES, TERMS
from ewmodels.settings.grades import GradeSettings
from tests.frames import frame


@pytest.fixture(scope="module")
def labels_as_of(spark):
    terms = frame(spark, TERMS, "term_id,start_date,end_date\nT,2024-01-01,2024-03-01")
    calendar = course_calendar(frame(spark, COURSES, "course_id,term_id,course_code\nM,T,M\nunused,T,U"), terms)
    enrollments = frame(
        spark,
        ENROLLMENTS,
        """
        student_id,course_id,dropped_at,final_score,outcome,posted_at
        overruled,M,,40,fail,
        by_outcome,M,,90,fail,
        by_score,M,,69.9,,
        at_the_mark,M,,70,,
        dropped,M,2024-02-01,95,,
        concluded,M,2024-03-20,95,,
        incomplete,M,,,,
        straggler,M,,,pass,2024-09-01
        zero,unused,,0,,
        also_zero,unused,,0,,
        """,
    )
    grades = frame(spark, GRADES, "student_id,term_id,course_code,grade\noverruled,T,M,B\nincomplete,T,M,I")
    lms = outcomes.lms_results(enrollments, calendar, "UTC", 70)
    registrar = outcomes.registrar_results(grade_versions(grades, terms, GradeSettings(), "UTC"))
    return lambda day: outcomes.labels(
        outcomes.enrollment_outcomes(enrollments, calendar, lms, registrar, day), day
    ).collect()


def test_the_registrar_decides_then_the_outcome_then_the_score(labels_as_of):
    found = labels_as_of(date(2025, 1, 1))
    assert {row.student_id: row.failed for row in found} == {
        "overruled": False,
        "by_outcome": True,
        "by_score": True,
        "at_the_mark": False,
        "dropped": True,
        "concluded": False,
        "straggler": False,
    }
    assert [row.student_id for row in found if row.straggler] == ["straggler"]


def test_a_course_gives_no_labels_while_only_its_withdrawals_are_known(labels_as_of):
    assert labels_as_of(date(2024, 3, 2)) == []
