"""Presents a college as any LMS holds it: under numeric ids, with one teacher a course."""

from dataclasses import asdict, dataclass
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa

from ewmodels.simulator.calendar import DAY, midnight
from ewmodels.simulator.college import College
from ewmodels.simulator.coursework import GROUP_WEIGHTS, GROUPS

FIRST_COURSE, FIRST_STUDENT, FIRST_TEACHER = 101, 10_001, 5_000_001
ADMINISTRATOR = 2
CLOSED_AFTER_GRADING = 2 * DAY


@dataclass(frozen=True)
class Records:
    """The input tables, joined to `course`, `user` and `teacher` numbers. Instants are Unix seconds."""

    cut: int
    untidy: bool
    users: pd.Series
    terms: pd.DataFrame
    courses: pd.DataFrame
    enrollments: pd.DataFrame
    groups: pd.DataFrame
    assignments: pd.DataFrame
    submissions: pd.DataFrame

    def numbered(self, events: pa.Table) -> pd.DataFrame:
        rows = _in_seconds(events)
        course = self.courses.set_index("course_id").course
        rows["user"] = rows.student_id.astype(str).map(self.users).astype("int64")
        rows["course"] = rows.course_id.astype(str).map(course).astype("int64")
        return rows.assign(teacher=rows.course + FIRST_TEACHER, at=rows.occurred_at.astype("int64"))


def records(college: College, before: date | None) -> Records:
    tables = {name: _in_seconds(table) for name, table in college.tables(before).items()}
    users = pd.Series(FIRST_STUDENT + np.arange(college.size.students), college.students.student_id)
    cut = midnight(before or college.coming.start)
    terms = _with_span(tables["terms"]).assign(term=lambda rows: rows.index + 2)
    courses = _with_span(tables["courses"]).merge(terms[["term_id", "term"]]).merge(_setups(college))
    courses = courses.assign(course=courses.index + FIRST_COURSE, unit=pd.factorize(courses.department)[0] + 2)
    courses["teacher"] = courses.course + FIRST_TEACHER
    numbers = courses[["course_id", "course", "teacher", "opens", "closes"]]

    enrollments = _latest_spells(tables["enrollments"]).merge(numbers)
    enrollments["user"] = enrollments.student_id.map(users)
    enrollments = enrollments.merge(courses[["course", "closes_at_end", "closes_after_grading", "grades_due"]])
    stayed = enrollments.dropped_at.isna()
    shut_out_at = enrollments.grades_due + CLOSED_AFTER_GRADING
    enrollments = enrollments.assign(
        access_until=enrollments.closes.where(stayed & enrollments.closes_at_end),
        shut_out_at=shut_out_at.where(stayed & enrollments.closes_after_grading & (shut_out_at < cut)),
        corrected=enrollments.posted_at > enrollments.grades_due,
    )
    # Stable from one day's export to the next.
    enrollments["number"] = enrollments.course * 10**7 + enrollments.user
    assignments = (
        tables["assignments"].merge(numbers).assign(assignment=lambda rows: rows.assignment_id.astype("int64"))
    )
    assignments["for_everyone"] = assignments.get("for_everyone", True)
    assignments["group_number"] = assignments.course * 10 + assignments.group.map(GROUPS.index)
    groups = assignments.groupby(["group_number", "course", "group"], as_index=False).points_possible.sum()
    groups["weight"] = groups.group.map(dict(zip(GROUPS, GROUP_WEIGHTS, strict=True)))

    # Every student has a row for every assignment that is set to them, as in a gradebook.
    work = ["course", "assignment_id", "assignment", "group", "due_at", "points_possible", "weight", "for_everyone"]
    submissions = (
        enrollments[["student_id", "course", "user", "teacher", "enrolled_at", "dropped_at", "outcome"]]
        .merge(assignments[work])
        .merge(tables["submissions"].rename(columns={"due_at": "extended_to"}), how="left", indicator="listed")
    )
    submissions = submissions[submissions.for_everyone | (submissions.listed == "both")]
    submissions = submissions.assign(
        number=submissions.assignment * 10**7 + submissions.user,
        excused=submissions.status == "excused",
        lifted=submissions.status == "none",
    )
    return Records(cut, bool(college.size.untidy), users, terms, courses, enrollments, groups, assignments, submissions)


def rows_of(**columns: object) -> pd.DataFrame:
    return pd.DataFrame({name: getattr(values, "values", values) for name, values in columns.items()})


def together(*frames: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=True)


def _with_span(rows: pd.DataFrame) -> pd.DataFrame:
    """Add the instants at which each row's dates open and close."""
    return rows.assign(
        opens=rows.start_date.map(midnight),
        closes=rows.end_date.map(lambda day: midnight(date.fromordinal(day.toordinal() + 1))) - 1,
    )


def _setups(college: College) -> pd.DataFrame:
    """Return how each offering is set up, by `course_id`."""
    return pd.concat(
        rows_of(
            course_id=taught.course_ids(college.catalogue).to_pylist(),
            grades_due=taught.term.grades_due,
            short=taught.term.short,
            **asdict(taught.setup),
        )
        for taught in college.taught
    )


def _latest_spells(spells: pd.DataFrame) -> pd.DataFrame:
    """Return one row an enrolment, with the `paused_at` and `resumed_at` of a student who has been reinstated."""
    key = ["student_id", "course_id"]
    earlier = spells.duplicated(key, keep="last")
    first = spells[earlier].rename(columns={"enrolled_at": "joined_at", "dropped_at": "paused_at"})
    rows = spells[~earlier].merge(first[[*key, "joined_at", "paused_at"]], how="left")
    return rows.assign(
        resumed_at=rows.enrolled_at.where(rows.paused_at.notna()), enrolled_at=rows.joined_at.fillna(rows.enrolled_at)
    )


def _in_seconds(table: pa.Table) -> pd.DataFrame:
    rows = table.to_pandas()
    for name in rows.select_dtypes("datetimetz"):
        rows[name] = (rows[name] - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    return rows
