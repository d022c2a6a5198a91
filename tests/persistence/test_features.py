"""A few transcripts, with every expected value worked out by hand."""

from datetime import date

import pytest

from ewmodels.academic.grade_records import grade_versions
from ewmodels.academic.tables import GRADES, STUDENTS, TERMS
from ewmodels.academic.terms import Term, current_passages
from ewmodels.persistence import features
from ewmodels.runtime.frames import materialize
from ewmodels.settings.grades import GradeSettings
from tests.frames import frame

DURING, AFTER = date(2025, 11, 10), date(2026, 1, 2)
CALENDAR = {
    "FA24": (date(2024, 8, 26), date(2024, 12, 13), 1000),
    "SP25": (date(2025, 1, 13), date(2025, 5, 9), 900),
    "SU25": (date(2025, 5, 19), date(2025, 8, 15), 100),
    "FA25": (date(2025, 8, 25), date(2025, 12, 12), 1000),
    "SP26": (date(2026, 1, 12), date(2026, 5, 8), 0),
    "SU26": (date(2026, 5, 18), date(2026, 8, 14), 0),
    "FA26": (date(2026, 8, 24), date(2026, 12, 11), 0),
}


@pytest.mark.parametrize(
    ("night", "optional", "expected"),
    [
        (date(2025, 3, 1), None, [("SP25", "SU25")]),
        (date(2025, 7, 1), None, [("SP25", "FA25")]),
        (date(2025, 3, 1), True, [("SP25", "FA25")]),
        (date(2025, 7, 1), False, [("SU25", "FA25")]),
        (date(2025, 8, 25), None, [("SP25", "FA25")]),
        (AFTER, None, [("FA25", "SP26")]),
    ],
    ids=["no summer to go by", "by its share", "said optional", "said regular", "first day", "by last year's size"],
)
def test_a_term_that_students_may_skip_is_not_the_one_to_return_to(night, optional, expected):
    terms = [Term(name, start, end, optional if "SU" in name else None) for name, (start, end, _) in CALENDAR.items()]
    found = current_passages(terms, {name: size for name, (*_, size) in CALENDAR.items()}, night)
    assert [(one.term.id, one.following.id) for one in found] == expected


@pytest.fixture(scope="module")
def found(spark):
    terms = "\n".join(f"{name},{start},{end}" for name, (start, end, _) in CALENDAR.items())
    grades = """
        student_id,term_id,course_code,grade,credits,posted_at,registered_at
        back,FA24,A,4,3,,
        back,SU25,B,2,1,,
        back,FA25,C,F,0,,2025-08-01
        back,FA25,D,W,3,2025-10-01,2025-08-01
        back,FA25,E,3,2,,2025-08-01
        back,SP26,G,,3,,2025-12-01
        gone,FA25,C,2,4,,2025-08-01
        gone,FA25,C,4,4,2026-02-01,2025-08-01
        gone,SP26,G,,3,,2025-11-01
        gone,SP26,G,W,3,2025-12-20,2025-11-01
        gone,SP26,H,TR,3,,
        graduate,FA25,C,4,4,,2025-08-01
        joins,FA25,C,4,4,,2025-11-20
        undated,FA25,C,4,4,,
        undated,SP26,G,,3,,
    """
    versions = grade_versions(
        frame(spark, GRADES, grades),
        frame(spark, TERMS, f"term_id,start_date,end_date\n{terms}"),
        GradeSettings(),
        "UTC",
    )
    cuts = spark.sql(f"""
        select explode(array(date'{DURING}', date'{AFTER}')) as as_of, 'FA25' own_term, date'2025-08-25' own_start,
               date'2025-12-12' own_end, 3 own_number, array('SP26') returns, date'2026-01-12' next_start""")
    versions, graduates = materialize(versions), frame(spark, STUDENTS, "student_id,graduated_on\ngraduate,2025-12-15")
    students = materialize(features.roster(versions, cuts, graduates))
    kinds = spark.sql(
        "from values ('FA24', true, 1), ('SU25', false, null), ('FA25', true, 3) t (term_id, regular, number) select *"
    )
    rows = students.join(features.transcript_inputs(versions, students, kinds), features.KEY)
    return {(row.student_id, row.as_of): row for row in rows.collect()}


def test_a_student_is_scored_from_registering_until_graduating(found):
    assert {student for student, night in found if night == DURING} == {"back", "gone", "graduate", "undated"}
    assert {student for student, night in found if night == AFTER} == {"back", "gone", "joins", "undated"}


def test_next_terms_rows_are_an_input_only_from_the_day_that_dates_them(found):
    rows = [found[key] for key in (("back", DURING), ("back", AFTER), ("undated", AFTER), ("gone", AFTER))]
    assert [(row.registered, row.returned) for row in rows] == [(0, True), (1, True), (0, True), (0, False)]
    assert found["back", AFTER].share_registered == 1 / 4
    assert found["gone", DURING].registered == 1


def test_grades_count_once_known_and_a_later_change_does_not(found):
    assert (found["back", DURING].term_grade, found["back", DURING].mean_grade) == (None, (3 * 1 + 1 * 0.5) / 4)
    assert found["back", AFTER].term_grade == (4 * 0 + 2 * 0.75) / 6
    assert (found["back", DURING].term_withdrawn_share, found["gone", AFTER].term_grade) == (1 / 3, 0.5)


def test_credits_that_were_not_earned_do_not_give_a_failure_away(found):
    assert found["back", DURING].credits == 4 + 3 + 2


def test_a_skipped_summer_is_no_time_away_and_a_skipped_spring_is(found):
    row = found["back", AFTER]
    assert (row.terms, row.terms_away, row.terms_skipped, row.optional_terms, row.previous_grade) == (2, 1, 1, 1, 1)


def test_training_refuses_without_graduation_dates(own_college):
    outcome = own_college.attempt("train", "persistence")
    assert (outcome.code, "`graduated_on`" in outcome.err) == (2, True)


def test_a_stand_in_for_no_graduation_is_empty_from_the_first_ingest(site):
    site.write("terms.csv", "term_id,start_date,end_date\nFA25,2025-08-25,2025-12-12\n")
    site.write("students.csv", "student_id,graduated_on\na,1970-01-01\nb,2025-12-15\nc,2099-12-31\n")
    site.init().ew("ingest")
    assert site.sql("select student_id from students where graduated_on is not null") == [{"student_id": "b"}]
