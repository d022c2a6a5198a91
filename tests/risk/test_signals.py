"""A site's own numbers, from their file to the inputs of a night."""

import json
from datetime import date

import pytest

from ewmodels.academic.tables import SIGNALS
from ewmodels.risk.features.signals import signal_values
from ewmodels.settings.risk import RiskSettings
from tests.campus import FIRST_NIGHT, STUDENTS
from tests.frames import frame

HEADER = "student_id,course_id,name,value,known_at"


def test_a_cut_sees_the_latest_value_that_was_known_before_it(spark):
    signals = frame(
        spark,
        SIGNALS,
        """
        student_id,course_id,name,value,known_at,first_ingested_at,unlisted
        a,M,Lab Attendance,90,2024-01-05 12:00,2024-02-01 05:00,false
        a,M,lab_attendance,70,2024-01-10 00:00,2024-02-01 05:00,false
        a,P,lab_attendance,10,2024-01-06 00:00,2024-02-01 05:00,false
        a,M,lab_attendance,,2024-01-15 00:00,2024-02-01 05:00,false
        a,,alert,1,,2024-01-10 05:00,false
        a,M,alert,,,2024-01-10 05:00,true
        a,,entry,3,,2024-01-12 05:00,true
        a,,entry,4,,2024-01-19 05:00,false
        a,M,midterm,55,2024-01-01 00:00,2024-01-19 05:00,true
        a,M,midterm,55,2024-01-18 00:00,2024-01-22 05:00,false
        a,,secret,1,2024-01-01 00:00,2024-01-01 05:00,false
        """,
    )
    settings = RiskSettings(signals=["lab_attendance", "alert", "entry", "midterm"], signals_known_at_entry=["entry"])
    roster = spark.sql(
        "select 1 enrollment, 'a' student_id, 'M' course_id, make_date(2024, 1, d) as_of from values 10, 11, 20 t(d)"
    )
    assert sorted(tuple(row[1:]) for row in signal_values(roster, signals, settings, "UTC").collect()) == [
        (date(2024, 1, 10), 90, None, 3, None),
        (date(2024, 1, 11), 70, 1, 3, None),
        (date(2024, 1, 20), None, 1, 4, 55),
    ]


def history(site, student):
    return [
        (row["value"], row["known_at"] and row["known_at"][:10])
        for row in site.sql(
            f"from signals where student_id = '{student}' order by coalesce(known_at, first_ingested_at)"
        )
    ]


def test_a_file_that_is_saved_over_keeps_what_was_known_before(campus):
    same, changed, ended, snapshot, corrected, *others = STUDENTS

    def deliver(*rows, name="x"):
        steady = [(student, "", "Yes", "") for student in (same, *others)]
        campus.deliver("signals.csv", HEADER, [(s, course, name, *rest) for s, course, *rest in (*steady, *rows)])
        return campus.ew("ingest").out

    dated = [(corrected, "BIO-FA", 1, "2025-10-21"), (corrected, "BIO-FA", 2, "2025-10-22")]
    deliver((changed, "", 80, ""), (ended, "", 1, ""), (snapshot, "BIO-FA", 5, "2025-10-21"), *dated)
    since = campus.value(f"select first_ingested_at from signals where student_id = '{same}'")
    said = deliver((changed, "", 75, ""), (snapshot, "BIO-FA", 6, "2025-10-22"), dated[0])
    assert "Loaded 29 signals." in said
    deliver((changed, "", 80, ""), (snapshot, "BIO-FA", 6, "2025-10-22"), dated[0], name="X")
    assert history(campus, same) == [(1, None)]
    assert campus.value(f"select list(unlisted order by known_at) from signals where student_id = '{snapshot}'") == [
        True,
        False,
    ]
    assert campus.value(f"select first_ingested_at from signals where student_id = '{same}'") == since
    assert history(campus, changed) == [(80, None), (75, None), (80, None)]
    assert history(campus, ended) == [(1, None), (None, None)]
    assert history(campus, snapshot) == [(5, "2025-10-21"), (6, "2025-10-22")]
    assert history(campus, corrected) == [(1, "2025-10-21")]

    campus.deliver("signals.csv", HEADER, [(same, "", "x", 1, "")])
    outcome = campus.attempt("ingest")
    assert (outcome.code, "`signals` from 29 rows to 1" in outcome.err) == (3, True)


def test_a_night_stores_the_listed_signals_and_names_one_that_nobody_has(campus):
    rows = [(student, "", name, n, "2025-10-25") for n, student in enumerate(STUDENTS) for name in ("quiz", "secret")]
    campus.deliver("signals.csv", HEADER, rows)
    campus.add_settings('risk.signals = ["quiz", "atendance"]')
    assert "'atendance' had no value" in campus.ew("run", "--as-of", FIRST_NIGHT).err
    assert json.loads(campus.value(f"select signals from course_risk where student_id = '{STUDENTS[3]}'")) == [
        {"name": "quiz", "factor": "scores", "value": 3, "norm": 14},
        {"name": "atendance", "factor": "history"},
    ]


def test_the_name_of_an_audit_column_is_refused(campus):
    campus.deliver("students.csv", "student_id,First Generation", [(s, n % 2) for n, s in enumerate(STUDENTS)])
    campus.add_settings('risk.signals = ["first_generation"]')
    outcome = campus.attempt("run", "--as-of", FIRST_NIGHT)
    assert (outcome.code, "a column of `students`" in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"signals": ["Gender"]}, "never inputs"),
        ({"signals": ["a b", "A_B"]}, "repeated"),
        ({"signals_known_at_entry": ["sat"]}, "Add it to `signals`"),
        ({"signals": ["sat"], "signal_factors": {"sat": "luck"}}, "regularity"),
    ],
)
def test_unusable_settings_are_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        RiskSettings(**settings)
