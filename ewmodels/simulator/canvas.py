"""Writes a college as Canvas Data 2, with the rows that a reader must drop."""

import gzip
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from ewmodels.simulator.calendar import DAY, midnight
from ewmodels.simulator.college import College
from ewmodels.simulator.lms import ADMINISTRATOR, Records, records, rows_of, together

Format = Literal["jsonl", "csv", "tsv", "parquet"]
TEST_STUDENT, SANDBOX, DEFAULT_TERM = 3, 1, 1
OPEN_TERM, CUSTOM_STATUS = 1000, 1
OPEN_TERM_STARTS = date(2015, 1, 1)
BROWSER = "Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0"
APP = "candroid/7.11.0 (281)"
TYPES = {"Homework": "online_upload", "Quizzes": "online_quiz", "Exams": "on_paper", "Practice": "online_upload"}
TIMES = ("ts", "timestamp", "cached_due_date")


def write_canvas(
    college: College, folder: Path, *, before: date | None = None, log_days: int | None = None, format: Format = "jsonl"
) -> None:
    """Write a snapshot of each table as known at 00:00 on `before`, and a job of `web_logs` a day.

    `log_days` keeps only the last days of logs, as Canvas does. Writing again with a later date adds a newer snapshot
    and the further days.
    """
    known = records(college, before)
    until = before or college.coming.start
    messages = []
    for day, table in college.events(before):
        events = known.numbered(table)
        messages.append(events[events.kind != "view"])
        job = folder / "web_logs" / f"job_{day:%Y%m%d}"
        views = events[events.kind == "view"]
        if len(views) and (log_days is None or day >= until - timedelta(log_days)) and not job.exists():
            _write(_requests(views, day).assign(action="U"), job, format)
    sent = pd.concat(messages, ignore_index=True)
    for name, rows in (*_courses(known), *_members(known), *_coursework(known), *_inbox(sent)):
        _write(rows.assign(ts=known.cut - 1), folder / name / f"job_{until:%Y%m%d}", format)


def _courses(known: Records) -> Iterator[tuple[str, pd.DataFrame]]:
    terms, courses = known.terms, known.courses
    dated = rows_of(
        id=terms.term, name=terms.term_id, sis_source_id=terms.term_id, start_at=terms.opens, end_at=terms.closes
    )
    # An academic year runs from August, and its term has the number of the year in which it starts.
    year = courses.start_date.map(lambda day: day.year - (day.month < 8))
    yield (
        "enrollment_terms",
        together(dated, rows_of(id=[DEFAULT_TERM], name="Default Term"), *_long_terms(courses, year)).assign(
            workflow_state="active"
        ),
    )
    units = courses.drop_duplicates("unit")
    yield "accounts", rows_of(id=units.unit, name=units.department)
    taught = rows_of(
        id=courses.course,
        name=courses.title,
        course_code=courses.course_code,
        sis_source_id=courses.course_id,
        account_id=courses.unit,
        enrollment_term_id=np.select(
            [courses.year_long_term, courses.open_ended_term], [year, OPEN_TERM], courses.term
        ),
        group_weighting_scheme="percent",
    )
    sandbox = rows_of(id=[SANDBOX], name="Practice course", course_code="SANDBOX", enrollment_term_id=DEFAULT_TERM)
    offered = together(taught, sandbox).assign(workflow_state="available")
    short = courses[courses.short].set_index("course")
    offered["restrict_enrollments_to_course_dates"] = offered.id.isin(short.index)
    if len(short):
        offered = offered.assign(start_at=offered.id.map(short.opens), conclude_at=offered.id.map(short.closes))
    yield "courses", offered
    yield (
        "course_sections",
        rows_of(id=courses.course, course_id=courses.course, sis_source_id=courses.course_id + "-01"),
    )
    yield (
        "pseudonyms",
        rows_of(
            id=known.users.values,
            user_id=known.users.values,
            sis_user_id=known.users.index,
            position=1,
            workflow_state="active",
        ),
    )


def _long_terms(courses: pd.DataFrame, year: pd.Series) -> Iterator[pd.DataFrame]:
    """Yield the year-long and open-ended terms that hold a course."""
    for first in year[courses.year_long_term].unique():
        opens, closes = (midnight(date(first + later, 8, 1)) for later in (0, 1))
        yield rows_of(id=[first], name=f"Academic year {first}", start_at=opens, end_at=closes - 1)
    if courses.open_ended_term.any():
        yield rows_of(id=[OPEN_TERM], name="Ongoing", start_at=midnight(OPEN_TERM_STARTS))


def _members(known: Records) -> Iterator[tuple[str, pd.DataFrame]]:
    courses, students = known.courses, known.enrollments
    removed = np.where(students.user % 2, "deleted", "inactive")
    concluded_at = students.access_until.where(students.access_until < known.cut)
    ended = [students.dropped_at.notna(), concluded_at.notna(), students.shut_out_at.notna()]
    # Coming back makes a new enrolment.
    reinstated, joined_at = students.resumed_at.notna(), students.resumed_at.fillna(students.enrolled_at)
    learners = rows_of(
        id=students.number + reinstated * 2 * 10**12,
        user_id=students.user,
        course_id=students.course,
        type="StudentEnrollment",
        workflow_state=np.select(ended, [removed, "completed", "inactive"], "active"),
        created_at=joined_at,
        updated_at=np.select(ended, [students.dropped_at, concluded_at, students.shut_out_at], joined_at),
    )
    interrupted = learners.assign(
        id=students.number, workflow_state=removed, created_at=students.enrolled_at, updated_at=students.paused_at
    )[reinstated]
    # A change of section within one course leaves a deleted row beside the live one.
    moved = learners.assign(
        id=students.number + 10**12,
        workflow_state="deleted",
        created_at=students.enrolled_at,
        updated_at=students.enrolled_at,
    )[learners.user_id % 11 == 0]
    if concluded_at.notna().any():
        learners["completed_at"] = concluded_at
    others = [
        rows_of(
            id=courses.course * 10**7 + number,
            user_id=user,
            course_id=courses.course,
            type=role,
            workflow_state="active",
        )
        for number, user, role in (
            (1, courses.teacher, "TeacherEnrollment"),
            (2, TEST_STUDENT, "StudentViewEnrollment"),
        )
    ]
    practising = rows_of(
        id=[1], user_id=known.users.iloc[0], course_id=SANDBOX, type="StudentEnrollment", workflow_state="active"
    )
    yield (
        "enrollments",
        together(learners, interrupted, moved, practising, *others).assign(
            course_section_id=lambda rows: rows.course_id
        ),
    )
    total = rows_of(
        id=learners.id,
        enrollment_id=learners.id,
        course_score=True,
        current_score=students.final_score,
        final_score=students.final_score,
    )
    yield (
        "scores",
        together(total, total.assign(id=total.id + 10**12, course_score=False, final_score=12.5)).assign(
            workflow_state="active"
        ),
    )


def _coursework(known: Records) -> Iterator[tuple[str, pd.DataFrame]]:
    groups, work, rows = known.groups, known.assignments, known.submissions
    yield (
        "assignment_groups",
        rows_of(
            id=groups.group_number,
            context_id=groups.course,
            name=groups.group,
            group_weight=groups.weight,
            workflow_state="available",
        ),
    )
    published = rows_of(
        id=work.assignment,
        title=work.title,
        context_id=work.course,
        context_type="Course",
        assignment_group_id=work.group_number,
        due_at=work.due_at,
        points_possible=work.points_possible,
        grading_type="points",
        submission_types='["' + work.group.map(TYPES) + '"]',
        workflow_state="published",
    )
    if known.untidy:
        published["only_visible_to_overrides"] = ~work.for_everyone
    drafts = published.drop_duplicates("context_id").assign(
        id=lambda rows: rows.id + 10**9, workflow_state="unpublished"
    )
    yield "assignments", together(published, drafts)
    handed_in, marked = rows.submitted_at.notna(), rows.posted_at.notna()
    # Canvas shows the points of the questions that it marks itself while an essay waits for the teacher.
    half_marked = handed_in & ~marked & (rows.group == "Quizzes")
    gone = rows.dropped_at.notna() & (rows.user % 2 == 1)
    submissions = rows_of(
        id=rows.number,
        assignment_id=rows.assignment,
        user_id=rows.user,
        course_id=rows.course,
        workflow_state=np.select(
            [gone, marked | rows.excused, half_marked, handed_in],
            ["deleted", "graded", "pending_review", "submitted"],
            "unsubmitted",
        ),
        submission_type=rows.group.map(TYPES).where(handed_in),
        submitted_at=rows.submitted_at,
        graded_at=rows.posted_at.mask(rows.excused, rows.enrolled_at),
        posted_at=rows.posted_at.mask(half_marked, rows.submitted_at),
        # Work that awaits posting already has a mark, which the student cannot see.
        score=rows.score.mask(handed_in & ~marked, 1.0),
        # A zero for missing work comes from the automatic policy, which names no grader.
        grader_id=rows.teacher.where(marked & (handed_in | (rows.group == "Exams"))),
        excused=rows.excused,
        cached_due_date=rows.extended_to.fillna(rows.due_at),
    )
    if known.untidy:
        submissions["custom_grade_status_id"] = np.where(rows.lifted, CUSTOM_STATUS, np.nan)
    rehearsed = submissions.drop_duplicates("assignment_id").assign(
        id=lambda rows: rows.assignment_id, user_id=TEST_STUDENT
    )
    yield "submissions", together(submissions, rehearsed)


def _inbox(sent: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the tables of conversations. Each message opens a conversation, and gets a reply that opens none."""
    number, asked = pd.Series(sent.index + 1), sent.kind == "student_message"
    author, reader = sent.user.where(asked, sent.teacher), sent.teacher.where(asked, sent.user)
    yield (
        "conversations",
        rows_of(id=number, context_type="Course", context_id=sent.course, tags="course_" + sent.course.astype(str)),
    )
    messages = together(
        rows_of(id=2 * number, conversation_id=number, author_id=author, created_at=sent["at"], generated=False),
        rows_of(
            id=2 * number + 1, conversation_id=number, author_id=reader, created_at=sent["at"] + 600, generated=False
        ),
    )
    yield "conversation_messages", messages
    both = [
        rows_of(id=2 * messages.id + n, conversation_message_id=messages.id, user_id=np.tile(user, 2))
        for n, user in enumerate((author, reader))
    ]
    yield "conversation_message_participants", together(*both)


def _requests(views: pd.DataFrame, day: date) -> pd.DataFrame:
    pages = rows_of(
        timestamp=views["at"],
        user_id=views.user,
        course_id=views.course,
        url="/courses/" + views.course.astype(str) + "/modules",
        http_method="GET",
        http_status=200,
        web_application_controller="context_modules",
        web_application_action="index",
        user_agent=BROWSER,
    )
    # A view that is alone in its five minutes may come from the app, as several API calls.
    alone = ~views.assign(slot=views["at"] // 300).duplicated(["user", "course", "slot"], keep=False).to_numpy()
    by_app = alone & (pages.user_id % 3 == 0)
    api = {"url": lambda rows: "/api/v1" + rows.url, "web_application_controller": "context_modules_api"}
    app = pages[by_app].assign(**api, user_agent=APP, developer_key_id=7)
    some = [pages.iloc[start::40] for start in range(6)]
    noise = [
        some[0].assign(
            url=lambda rows: "/api/v1/courses/" + rows.course_id.astype(str) + "/ping",
            http_method="POST",
            web_application_action="ping",
        ),
        some[1].assign(**api),
        some[2].assign(real_user_id=ADMINISTRATOR),
        some[3].assign(user_id=TEST_STUDENT),
        some[4].assign(http_status=401),
        some[5].assign(user_id=views.teacher.to_numpy()[5::40]),
    ]
    rows = together(pages[~by_app], app, app, *noise)
    rows.insert(0, "id", [f"{day:%Y%m%d}-0000-4000-8000-{number:012x}" for number in range(len(rows))])
    # The logs are best effort, and some rows come twice.
    return together(rows, rows.iloc[::100]).assign(ts=midnight(day) + DAY)


def _write(rows: pd.DataFrame, job: Path, format: Format) -> None:
    job.mkdir(parents=True, exist_ok=True)
    for name in rows:
        if name.endswith("_at") or name in TIMES:
            times = rows[name].to_numpy(float).astype("datetime64[s]")
            text = pd.Series(np.datetime_as_string(times, timezone="UTC")).where(rows[name].notna())
            rows[name] = (
                pd.Series(times.astype("datetime64[us]")).dt.tz_localize("UTC") if format == "parquet" else text
            )
        elif name.endswith("_id") and rows[name].dtype == float:
            rows[name] = rows[name].astype("Int64")
    meta = [name for name in ("ts", "action") if name in rows]
    sections = {"meta": rows[meta], "key": rows[["id"]], "value": rows.drop(columns=[*meta, "id"])}
    if format == "parquet":
        structs = {
            name: pa.Table.from_pandas(part, preserve_index=False).to_struct_array() for name, part in sections.items()
        }
        pyarrow.parquet.write_table(pa.table(structs), job / "part-00000.parquet", store_schema=False)
        return
    if format == "jsonl":
        parts = [part.to_json(orient="records", lines=True).splitlines() for part in sections.values()]
        text = "".join(
            f'{{"meta":{meta},"key":{key},"value":{value}}}\n' for meta, key, value in zip(*parts, strict=True)
        )
    else:
        flat = pd.concat([part.add_prefix(f"{name}.") for name, part in sections.items()], axis=1)
        flat = flat.apply(lambda column: column.map({True: "true", False: "false"}) if column.dtype == bool else column)
        text = (
            flat.to_csv(index=False, na_rep="NULL")
            if format == "csv"
            else flat.to_csv(index=False, sep="\t", na_rep="\\N", quoting=3)
        )
    (job / f"part-00000.{format.replace('jsonl', 'json')}.gz").write_bytes(gzip.compress(text.encode(), 1, mtime=0))
