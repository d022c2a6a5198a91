"""Presents a college as any LMS holds it: under numeric ids, with one teacher a course."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa

from ewmodels.simulator.calendar import midnight
from ewmodels.simulator.college import College
from ewmodels.simulator.coursework import GROUP_WEIGHTS, GROUPS

FIRST_COURSE, FIRST_STUDENT, FIRST_TEACHER = 101, 10_001, 5_000_001
ADMINISTRATOR = 2


@dataclass(frozen=True)
class Records:
    """The input tables, joined to `course`, `user` and `teacher` numbers. Instants are Unix seconds."""

    cut: int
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
    terms = tables["terms"].assign(
        term=lambda rows: rows.index + 2,
        opens=lambda rows: rows.start_date.map(midnight),
        closes=lambda rows: rows.end_date.map(lambda day: midnight(date.fromordinal(day.toordinal() + 1))) - 1,
    )
    courses = tables["courses"].merge(terms[["term_id", "term", "opens", "closes"]])
    courses = courses.assign(course=courses.index + FIRST_COURSE, unit=pd.factorize(courses.department)[0] + 2)
    courses["teacher"] = courses.course + FIRST_TEACHER
    numbers = courses[["course_id", "course", "teacher", "opens", "closes"]]

    enrollments = tables["enrollments"].merge(numbers).assign(user=lambda rows: rows.student_id.map(users))
    # Stable from one day's export to the next.
    enrollments["number"] = enrollments.course * 10**7 + enrollments.user
    assignments = (
        tables["assignments"].merge(numbers).assign(assignment=lambda rows: rows.assignment_id.astype("int64"))
    )
    assignments["group_number"] = assignments.course * 10 + assignments.group.map(GROUPS.index)
    groups = assignments.groupby(["group_number", "course", "group"], as_index=False).points_possible.sum()
    groups["weight"] = groups.group.map(dict(zip(GROUPS, GROUP_WEIGHTS, strict=True)))

    # Every student has a row for every assignment, as in a gradebook.
    submissions = (
        enrollments[["student_id", "course", "user", "teacher", "enrolled_at", "dropped_at"]]
        .merge(assignments[["course", "assignment_id", "assignment", "group", "due_at", "points_possible"]])
        .merge(tables["submissions"].rename(columns={"due_at": "extended_to"}), how="left")
    )
    submissions = submissions.assign(
        number=submissions.assignment * 10**7 + submissions.user, excused=submissions.status == "excused"
    )
    cut = midnight(before or college.coming.start)
    return Records(cut, users, terms, courses, enrollments, groups, assignments, submissions)


def rows_of(**columns: object) -> pd.DataFrame:
    return pd.DataFrame({name: getattr(values, "values", values) for name, values in columns.items()})


def together(*frames: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=True)


def _in_seconds(table: pa.Table) -> pd.DataFrame:
    rows = table.to_pandas()
    for name in rows.select_dtypes("datetimetz"):
        rows[name] = (rows[name] - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    return rows
