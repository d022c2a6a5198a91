"""Offerings that share an id, and courses and terms whose own rows disagree."""

import shutil

import pytest

pytestmark = pytest.mark.slow

TERMS = "term_id,start_date,end_date\nSP,2025-01-13,2025-05-09\nFA,2025-08-25,2025-12-12\n"
COURSES = "course_id,term_id,course_code,department\n"


def test_a_reused_class_number_is_two_offerings_and_a_broken_course_costs_only_its_own_scores(site):
    site.write("terms.csv", TERMS)
    site.write("courses_1.csv", COURSES + "10234,SP,HIS,History\n")
    site.write(
        "courses_2.csv",
        COURSES + "10234,FA,CHE,Science\nX,FA,ENV,Biology\nX,FA,ENV,Geography\nY,FA,ART,Art\nY,FA,LAW,Law\n",
    )
    site.write("events.csv", "student_id,course_id,occurred_at\nboth,10234,2025-02-03\nboth,10234,2025-09-03\n")
    site.write("enrollments.csv", "student_id,course_id\nboth,10234\n")
    refused = site.init("timezone=UTC").attempt("ingest")
    assert refused.code == 2 and "enrollments.csv has enrolments in 10234" in refused.err

    site.write(
        "enrollments.csv",
        """
        student_id,course_id,term_id,enrolled_at,outcome
        both,10234,SP,,fail
        both,10234,FA,,
        early,10234,,2025-04-10,
        x,X,,,
        y,Y,,,
        """,
    )
    said = site.ew("run", "--as-of", "2025-09-22").err
    assert "another term, code or dates: Y." in said and "another title or department: X." in said
    scores = site.sql("select student_id, course_id, method, risk is null as empty from course_risk order by all")
    assert [tuple(row.values()) for row in scores] == [
        ("both", "10234@FA", "cr-node", False),
        ("early", "10234@FA", "cr-node", False),
        ("x", "X", "cr-node", False),
        ("y", "Y", "course listed twice", True),
    ]
    assert site.sql("select course_id, term_id from enrollment_outcomes where failed") == [
        {"course_id": "10234", "term_id": "SP"}
    ]
    assert site.value("select list(course_id order by day) from events") == ["10234", "10234@FA"]

    site.write("enrollments.csv", "student_id,course_id,enrolled_at\nx,X,2025-10-01\n")
    site.ew("ingest", "--accept-shrink")
    empty = site.attempt("score", "--as-of", "2025-09-23", "--accept-shrink")
    assert empty.code == 3 and "no student is enrolled in any" in empty.err


def test_a_term_with_two_pairs_of_dates_is_named_with_its_file(site):
    site.write("terms.csv", TERMS + "FA,2025-08-18,2025-12-19\n")
    refused = site.init("timezone=UTC").attempt("ingest")
    assert refused.code == 3 and "terms.csv gives different dates to one term: FA. Keep one row" in refused.err


def test_a_real_moodle_keeps_the_spring_of_a_course_that_is_reset(site, outside_data):
    site.init("timezone=Europe/Madrid", sources=[f"moodle={site.exports}"])
    for season in ("spring", "autumn"):
        shutil.copytree(
            outside_data / "moodle" / season, site.exports, dirs_exist_ok=True, copy_function=shutil.copyfile
        )
        site.ew("ingest")
    site.ew("run", "--as-of", "2026-12-28")
    rows = site.sql("select course_id, student_id, outcome from enrollment_outcomes order by all")
    found = {
        course: {row["student_id"]: row["outcome"] for row in rows if row["course_id"] == course}
        for course in {row["course_id"] for row in rows}
    }
    assert list(found["CHE100"].values()) == ["pass", "pass", "pass", "fail"]
    assert list(found["CHE100@2026-09"]) == ["S-new1", "S-new2"]
    assert list(found["HIS200-2026FA"].values()) == ["pass"] * 3
    assert [found["BIO101-2026FA"][student] for student in ("S-ben", "S-hal")] == ["fail", "fail"]
    assert site.value("select list(distinct course_id) from events where day < '2026-06-01'") == ["CHE100"]
