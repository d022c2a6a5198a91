"""How enrolments end. The term runs from 1 January to 30 April, and its second session starts on 4 March."""

from datetime import date

import pytest

from ewmodels.academic import outcomes
from ewmodels.academic.attempts import attempts
from ewmodels.academic.grade_records import grade_versions
from ewmodels.academic.roster import course_calendar
from ewmodels.academic.spells import ended_by_withdrawals, with_withdrawal_grades
from ewmodels.academic.tables import COURSES, ENROLLMENTS, GRADES, TERMS
from ewmodels.runtime.frames import materialize
from ewmodels.settings.grades import GradeSettings
from tests.frames import frame

LATER = date(2025, 1, 1)
COURSE_ROWS = """
    course_id,term_id,course_code,start_date,end_date
    M,T,M,,
    M-late,T,M,,
    unused,T,U,,
    first,T,S,,2024-03-01
    second,T,S,2024-03-04,
    """
ENROLLMENT_ROWS = """
    student_id,course_id,enrolled_at,dropped_at,final_score,outcome,posted_at,undone_share
    overruled,M,,,40,fail,,
    by_outcome,M,,,90,fail,,
    by_score,M,,,69.9,,,
    at_the_mark,M,,,70,,,
    vanished,M,,,90,,,0.8
    did_nothing,M,,,,,,1
    dropped,M,,2024-01-15,95,,,
    concluded,M,,2024-05-20,95,,,
    incomplete,M,,,,,,
    straggler,M,,,,pass,2024-11-01,
    never_came,M,,2023-11-01,,,,
    shopped,M,,2024-01-14,,,,
    stated,M,,2024-01-05,,withdrawn,,
    reinstated,M,2024-02-10,2024-02-01,80,,,
    left_again,M-late,2024-02-10,2024-02-01,,,,
    switched,M,,2024-02-01,,,,
    switched,M-late,2024-02-03,,,,,
    zero,unused,,,0,,,
    also_zero,unused,,,0,,,
    withdrew_first,first,,,,,,
    withdrew_first,second,,,,,,
    failed_first,first,,,,,,
    failed_first,second,2024-03-03,,,,,
    undated,first,,,,,,
    undated,second,,,,,,
    """
GRADE_ROWS = """
    student_id,term_id,course_code,grade,posted_at
    overruled,T,M,B,
    incomplete,T,M,I,
    left_again,T,M,W,2024-03-20
    switched,T,M,W,2024-02-05
    switched,T,M,B,2024-05-02
    withdrew_first,T,S,W,2024-02-01
    withdrew_first,T,S,B,2024-05-02
    failed_first,T,S,F,2024-03-06
    failed_first,T,S,B,2024-05-02
    undated,T,S,F,
    undated,T,S,B,
    """


@pytest.fixture(scope="module")
def records(spark):
    terms = frame(spark, TERMS, "term_id,start_date,end_date\nT,2024-01-01,2024-04-30")
    calendar = course_calendar(frame(spark, COURSES, COURSE_ROWS), terms)
    grades = materialize(grade_versions(frame(spark, GRADES, GRADE_ROWS), terms, GradeSettings(), "UTC"))
    enrollments = materialize(
        with_withdrawal_grades(frame(spark, ENROLLMENTS, ENROLLMENT_ROWS), calendar, grades, "UTC")
    )
    taken = materialize(attempts(ended_by_withdrawals(enrollments), calendar, "UTC", 14))
    lms, registrar = outcomes.lms_results(taken, "UTC", 70, 14), outcomes.registrar_results(grades, taken)
    return taken, materialize(lms), materialize(registrar)


def endings(records, day):
    rows = outcomes.enrollment_outcomes(*records, day).collect()
    return {(row.student_id, row.course_id): row.outcome or row.no_attempt for row in rows}


def test_the_registrar_decides_then_the_outcome_then_the_score_with_undone_work_as_zero(records):
    found = outcomes.labels(outcomes.enrollment_outcomes(*records, LATER), LATER).where("course_id = 'M'").collect()
    assert {row.student_id for row in found if row.failed} == {
        "by_outcome",
        "by_score",
        "vanished",
        "did_nothing",
        "dropped",
        "stated",
    }
    assert {row.student_id for row in found if not row.failed} == {
        "overruled",
        "at_the_mark",
        "concluded",
        "straggler",
        "reinstated",
    }
    assert [row.student_id for row in found if row.straggler] == ["straggler"]


def test_an_early_drop_or_a_change_of_section_is_no_attempt_and_an_unused_gradebook_fails_nobody(records):
    found = endings(records, LATER)
    assert [found[student, "M"] for student in ("never_came", "shopped", "switched")] == list(outcomes.NO_ATTEMPT)
    assert (found["switched", "M-late"], found["zero", "unused"]) == ("pass", None)


def test_each_attempt_in_a_term_gets_its_own_grade(records):
    found = endings(records, LATER)
    students = ("withdrew_first", "failed_first", "undated")
    assert [found[student, "first"] for student in students] == ["withdrawn", "fail", "fail"]
    assert [found[student, "second"] for student in students] == ["pass"] * 3


def test_a_withdrawal_grade_ends_only_the_enrolment_that_it_is_for(records):
    ended = records[0].where("withdrawn_at is not null").selectExpr("student_id", "course_id", "string(left_on)")
    assert sorted(map(tuple, ended.collect())) == [
        ("left_again", "M-late", "2024-03-20"),
        ("switched", "M", "2024-02-01"),
        ("withdrew_first", "first", "2024-02-01"),
    ]


def test_a_return_is_not_known_before_it_happens(records):
    away, back = endings(records, date(2024, 2, 3)), endings(records, date(2024, 2, 11))
    assert [away[student, "M"] for student in ("reinstated", "switched")] == ["withdrawn"] * 2
    assert [back[student, "M"] for student in ("reinstated", "switched")] == [None, outcomes.MOVED]


def test_a_course_gives_no_labels_while_only_its_withdrawals_are_known(records):
    day = date(2024, 5, 1)
    assert outcomes.labels(outcomes.enrollment_outcomes(*records, day), day).where("course_id = 'M'").collect() == []
