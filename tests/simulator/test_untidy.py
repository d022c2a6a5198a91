"""The untidy college shows each kind of untidiness in its exports, and its truth is what its causes imply."""

from dataclasses import replace
from datetime import timedelta

import pandas as pd
import pytest

from ewmodels.simulator import PASS_MARK, TIMEZONE, UNTIDY, simulate, write_tables
from ewmodels.simulator.canvas import write_canvas
from ewmodels.simulator.moodle import write_moodle

ENROLLMENT = ["student_id", "course_id"]
REGISTRATION = ["student_id", "term_id", "course_code"]
DAY = 86_400


@pytest.fixture(scope="module")
def college():
    return simulate(UNTIDY)


def frames(college, before):
    return {name: table.to_pandas() for name, table in college.tables(before).items()}


def midnights(days):
    return pd.to_datetime(days).dt.tz_localize(TIMEZONE)


def kinds_in_tables(college):
    tables = frames(college, college.today)
    grades, courses = tables["grades"], tables["courses"]
    spells, work = tables["enrollments"].merge(courses), tables["assignments"].merge(courses, on="course_id")
    truth = college.truth(college.today).to_pandas()
    scored = truth.dropna(subset="missing")[ENROLLMENT]
    running = work[(work.due_at < pd.Timestamp(college.today, tz=TIMEZONE)) & work.course_id.isin(scored.course_id)]
    owed = spells.merge(scored).merge(running[running.expects_submission & (running.weight > 0)])
    owed = owed[owed.due_at > midnights(owed.start_date)]
    once = owed[~owed.duplicated(["student_id", "assignment_id"], keep=False)]
    numbers = grades.assign(mark=pd.to_numeric(grades.grade, errors="coerce")).dropna(subset="mark")
    lectures, labs = numbers[numbers.credits > 0], numbers[numbers.credits == 0]
    versions = lectures.groupby(REGISTRATION).mark.agg(["min", "max"])
    corrected = spells[spells.posted_at > midnights(spells.end_date) + timedelta(5)].dropna(subset="final_score")
    views = pd.concat(table.to_pandas() for _, table in college.events(college.today)).query("kind == 'view'")
    by_hour = views.occurred_at.dt.tz_convert(TIMEZONE).dt.floor("h", ambiguous=True).value_counts()
    outages = pd.to_datetime([first for first, _ in college.outages], unit="s", utc=True).tz_convert(TIMEZONE)
    return {
        **{
            reason: (truth.no_attempt == reason).sum()
            for reason in ("left before the start", "left within add/drop", "changed section")
        },
        "work due before a late add": (once.due_at < once.enrolled_at).sum(),
        "reinstatement": spells.merge(scored).duplicated(ENROLLMENT).sum(),
        "retake in the same term": (truth.retake_in_term & truth.outcome.notna()).sum(),
        "short session": truth.term_id.str.endswith(("SU", "WI")).sum(),
        "lab passed and lecture failed": len(
            labs[labs.mark >= PASS_MARK].join(versions, on=REGISTRATION).query(f"max < {PASS_MARK}")
        ),
        "correction to a pass": len(corrected.join(versions, on=REGISTRATION).query(f"min < {PASS_MARK} <= max")),
        "last year's deadline": (running.due_at < midnights(running.start_date)).sum(),
        "practice": (running.weight == 0).sum(),
        "group work": (~running.for_everyone).sum(),
        "outage": sum(hour not in by_hour and hour - timedelta(hours=1) in by_hour for hour in outages),
    }


def kinds_in_canvas(college, folder):
    write_canvas(college, folder, before=college.today, log_days=0, format="csv")

    def read(name):
        (file,) = (folder / name).rglob("*.gz")
        return pd.read_csv(file).rename(columns=lambda column: column.partition(".")[2])

    terms = read("enrollment_terms").set_index("id").loc[read("courses").enrollment_term_id]
    enrollments, work = (
        read("enrollments").merge(read("scores"), left_on="id", right_on="enrollment_id"),
        read("submissions"),
    )
    graded = enrollments[enrollments.course_score & enrollments.final_score.notna()]
    return {
        "year-long term": (pd.to_datetime(terms.end_at) - pd.to_datetime(terms.start_at) > timedelta(360)).sum(),
        "open-ended term": (terms.start_at.notna() & terms.end_at.isna()).sum(),
        "access ends with the course": (graded.workflow_state_x == "completed").sum(),
        "access ends after grading": (graded.workflow_state_x == "inactive").sum(),
        "half-marked quiz": ((work.workflow_state == "pending_review") & work.posted_at.notna()).sum(),
        "custom status": (
            work.custom_grade_status_id.notna() & work.submitted_at.isna() & (work.cached_due_date < str(college.today))
        ).sum(),
    }


def kinds_in_moodle(college, folder):
    write_moodle(college, folder, before=college.today)
    courses, members, items, grades, users, modules = (
        pd.read_csv(folder / f"mdl_{name}.csv")
        for name in ("course", "user_enrolments", "grade_items", "grade_grades", "user", "course_modules")
    )
    totals = grades.merge(items[items.itemtype == "course"], left_on="itemid", right_on="id")
    totals["student_id"] = totals.userid.map(users.set_index("id").idnumber)
    totals["course_id"] = totals.courseid.map(courses.set_index("id").idnumber)
    totals = totals.merge(college.truth(college.today).to_pandas(), on=ENROLLMENT)
    return {
        "default end date": (courses.enddate - courses.startdate == 365 * DAY).sum(),
        "enrolment with an end": (members.timeend > 0).sum(),
        "restricted activity": len(modules),
        "total that passes a failure": ((totals.finalgrade >= PASS_MARK) & (totals.outcome == "fail")).sum(),
    }


def test_every_kind_of_untidiness_occurs(college, tmp_path):
    counts = (
        kinds_in_tables(college)
        | kinds_in_canvas(college, tmp_path / "canvas")
        | kinds_in_moodle(college, tmp_path / "moodle")
    )
    assert [kind for kind, count in counts.items() if not count] == []


def test_a_tidy_college_has_only_attempts_and_no_further_column(tmp_path):
    tidy = simulate(replace(UNTIDY, untidy=0))
    assert all(tidy.truth()["attempt"].to_pylist())
    assert len(tidy.taught) == len(tidy.terms)
    write_tables(tidy, tmp_path, only=["assignments"])
    assert "for_everyone" not in pd.read_parquet(tmp_path / "assignments.parquet")


def test_a_student_does_nothing_between_being_dropped_and_reinstated(college):
    tables = frames(college, None)
    spells = tables["enrollments"]
    gaps = spells.assign(resumed_at=spells.groupby(ENROLLMENT).enrolled_at.shift(-1)).dropna(subset="resumed_at")
    clicks = pd.concat(table.to_pandas() for _, table in college.events()).astype(dict.fromkeys(ENROLLMENT, str))
    work = tables["submissions"].merge(tables["assignments"], on="assignment_id")
    for rows, instant in ((clicks, "occurred_at"), (work, "submitted_at")):
        rows = rows.merge(gaps, on=ENROLLMENT)
        assert (rows[instant] > rows.resumed_at).any()
        assert not rows[instant].between(rows.dropped_at, rows.resumed_at, inclusive="neither").any()


def test_moodles_log_only_grows_from_one_export_to_the_next(college, tmp_path):
    logs = []
    for days in (10, 0):
        write_moodle(college, tmp_path, before=college.today - timedelta(days))
        logs.append((tmp_path / "mdl_logstore_standard_log.csv").read_text().splitlines())
    earlier, later = logs
    assert later[: len(earlier)] == earlier != later
