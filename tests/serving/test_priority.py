"""Who ranks above whom, whom a contact takes off a list, and the words for both."""

from datetime import date

import pytest
from pyspark.sql import functions as F

from ewmodels.academic.tables import COURSES, INSTRUCTORS
from ewmodels.risk.tables import COURSE_RISK
from ewmodels.serving.publish.class_facts import teaching
from ewmodels.serving.worklist.contacts import was_reached
from ewmodels.serving.worklist.priority import last_contacts, ranked_students
from ewmodels.serving.worklist.why_now import why_now
from ewmodels.settings.worklist import NOT_REACHED
from tests.frames import frame

NIGHT, WEEK_AGO = date(2025, 10, 20), date(2025, 10, 13)
CALENDAR = """
select * from values
    ('A', date'2025-12-12', null), ('B', date'2025-12-12', null), ('closing', date'2025-12-12', date'2025-10-23'),
    ('closed', date'2025-12-12', date'2025-10-19'), ('ending', date'2025-10-24', date'2025-11-10')
as courses (course_id, end_date, withdrawal_deadline)
"""
HEADER = "student_id,course_id,risk,at_risk,risk_change_7d,num_missing,model_version"
TONIGHT = f"""{HEADER}
plain,A,0.7,true,0,0,m\nhigher,A,0.75,true,0,0,m\nrising,A,0.7,true,0.15,0,m\nnew,A,0.7,true,0.35,0,m
two,A,0.7,true,0,0,m\ntwo,B,0.6,true,0,0,m\nclosing,closing,0.7,true,0,0,m\nclosed,closed,0.9,true,0,0,m
ending,ending,0.9,true,0,0,m\nclear,A,0.4,false,0.3,0,m\nsame,A,0.75,true,,1,m\nworse,A,0.85,true,,0,m
missing,A,0.99,true,,2,m\nspread,A,0.7,true,,0,m\nspread,B,0.6,true,,0,m\njitter,A,0.7,true,,0,m
jitter,B,0.51,true,,0,m\nretrained,A,0.9,true,,0,other\nyesterday,A,0.9,true,,0,m\nstale,A,0.7,true,,0,m
leaving,A,0.7,true,0,0,m\nsilent,A,0.06,true,0,0,m\nheld,A,0.52,true,0.07,0,m\ntoday,A,0.7,true,,0,m\nunanswered,A,0.7,true,,0,m
"""
BEFORE = f"""{HEADER}
same,A,0.7,true,,0,m\nworse,A,0.7,true,,0,m\nmissing,A,0.98,true,,0,m\nspread,A,0.7,true,,0,m\nspread,B,0.3,false,,0,m
jitter,A,0.7,true,,0,m\njitter,B,0.49,false,,0,m\nretrained,A,0.7,true,,0,m
"""
CONTACTS = dict.fromkeys(
    ("same", "worse", "missing", "spread", "jitter", "retrained", "unanswered"), date(2025, 10, 12)
)
CONTACTS |= {"yesterday": date(2025, 10, 19), "today": NIGHT, "stale": date(2025, 9, 1)}


@pytest.fixture(scope="module")
def ranked(spark):
    def night(text, day):
        shared = {"as_of": day, "week": day, "flag_threshold": 0.5, "calibrated": True}
        return frame(spark, COURSE_RISK, text).withColumns({name: F.lit(value) for name, value in shared.items()})

    calls = ", ".join(f"('{student}', date'{day}')" for student, day in CONTACTS.items())
    contacts = spark.sql(f"""
        select *, timestamp(contacted_on) as contacted_at, student_id != 'unanswered' as reached,
            '' as kind, '' as result
        from values {calls} as calls (student_id, contacted_on)""")
    courses = spark.sql(CALENDAR).selectExpr("*", "date'2025-08-25' as start_date", "course_id as title")
    leaving = {"leave_probability": "if(student_id = 'leaving', 0.6D, null)", "leave_at_risk": "student_id = 'leaving'"}
    tonight = night(TONIGHT, NIGHT)
    latest = last_contacts(contacts, [NIGHT], [WEEK_AGO, NIGHT])
    scores = tonight.withColumns({name: F.expr(sql) for name, sql in leaving.items()})
    rows = ranked_students(scores, courses, latest, night(BEFORE, WEEK_AGO).unionByName(tonight)).collect()
    return {row.student_id: row.asDict(recursive=True) for row in rows}


def test_priority_weighs_every_course_what_is_new_or_rising_and_the_time_to_act(ranked):
    order = ["leaving", "two", "new", "closing", "rising", "higher", "plain", "closed"]
    assert sorted(order, key=lambda student: -ranked[student]["priority"]) == order
    assert ranked["ending"]["priority"] == ranked["closed"]["priority"]


def test_a_contact_takes_a_student_off_until_things_get_worse(ranked):
    off = {student for student, row in ranked.items() if not row["eligible"]}
    assert off == {"clear", "same", "jitter", "yesterday"}
    assert ranked["spread"]["main"]["course_id"] == "B"


@pytest.mark.parametrize(
    ("student", "words"),
    [
        ("plain", "Risk is still 70%."),
        ("rising", "Risk rose from 55% to 70% in a week."),
        ("new", "Newly flagged: risk rose from 35% to 70% in a week."),
        ("two", "Risk is still 70%. Flagged in both courses."),
        ("closing", "Risk is still 70%. The last day to withdraw is in 3 days."),
        ("closed", "Risk is still 90%. The last day to withdraw has passed."),
        ("ending", "Risk is still 90%. The course ends in 4 days."),
        ("worse", "Worse since the contact on 12 Oct: risk rose from 70% to 85%."),
        ("missing", "Worse since the contact on 12 Oct: 2 more assignments are missing."),
        ("spread", "Worse since the contact on 12 Oct: this course is now flagged. Flagged in both courses."),
        ("retrained", "Worse since the contact on 12 Oct: risk rose from 70% to 90%."),
        ("leaving", "Risk is still 70%. The chance of not returning next term is 60%."),
        ("silent", "Flagged for a long silence."),
        ("held", "Risk rose from 45% to 52% in a week."),
        ("unanswered", "Risk is 70%. Not reached on 12 Oct."),
    ],
)
def test_why_now(ranked, student, words):
    assert why_now(ranked[student]) == words


def test_a_risk_that_is_no_probability_is_never_quoted(ranked):
    for student in ("plain", "new", "worse"):
        assert "%" not in why_now(ranked[student] | {"main": ranked[student]["main"] | {"calibrated": False}})


def test_a_result_is_read_as_people_type_it(spark):
    missed = ["No answer", "NO_ANSWER", "NoAnswer", "not-reached", "Left voice mail", "LVM", "couldn’t reach", " No "]
    missed += ["Not answered", "could not be reached", "didn't pick up", "Busy", "reached voicemail"]
    reached = [
        "Spoke; has attempted quiz 3",
        "Reached - did not attend class",
        None,
        "Reached",
        "met; no concerns",
        "calm, will attend",
        "answered",
        "Yes",
        "referred to tutoring",
    ]
    rows = spark.range(1).select(F.explode(F.lit([*missed, *reached])).alias("result"))

    def not_reached(phrases):
        return [row.result for row in rows.where(~was_reached(F.col("result"), phrases)).collect()]

    assert not_reached(NOT_REACHED) == missed
    assert not_reached(["(Tutoring", "", "$"]) == [" No ", "referred to tutoring"]


def test_an_instructor_gets_only_the_offering_that_is_surely_theirs(spark):
    courses = frame(spark, COURSES, "course_id,term_id\nonce,FA\n12,FA\n12@SP,SP")
    instructors = frame(
        spark,
        INSTRUCTORS,
        """
        course_id,instructor_id,listed_term
        once,plain,
        once,last_year,OLD
        12,autumn,FA
        12,spring,SP
        12,either,
        12@SP,exact,
        """,
    )
    found = {row.instructor_id: row.course_id for row in teaching(instructors, courses).collect()}
    assert found == {"plain": "once", "autumn": "12", "spring": "12@SP", "exact": "12@SP"}
