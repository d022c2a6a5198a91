"""Writes a college as dumps of Moodle's tables, with the rows that a reader must drop."""

from collections.abc import Iterator
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from ewmodels.simulator.calendar import DAY
from ewmodels.simulator.college import College
from ewmodels.simulator.lms import ADMINISTRATOR, Records, records, rows_of, together

STUDENT_ROLE, TEACHER_ROLE = 9, 3  # a site may have replaced the stock student role, 5
ROOT = 9  # a course's top grade category follows its groups
ASSIGN_MODULE = 1
DEFAULT_LENGTH = 365 * DAY
type Table = tuple[str, pd.DataFrame]


def write_moodle(college: College, folder: Path, *, before: date | None = None) -> None:
    """Write each table as `mdl_NAME.csv`, as known at 00:00 on `before`."""
    known = records(college, before)
    events = pd.concat([known.numbered(table) for _, table in college.events(before)], ignore_index=True)
    folder.mkdir(parents=True, exist_ok=True)
    tables: tuple[Table, ...] = (
        *_roster(known),
        *_gradebook(known),
        *_activities(known),
        *_messages(events),
        _log(known, events),
    )
    if known.untidy:
        tables += tuple(_restrictions(known))
    for name, rows in tables:
        whole = {
            c: "Int64" for c in rows.select_dtypes(float) if not c.startswith(("final", "grade", "aggregationcoef"))
        }
        rows.astype(whole).to_csv(folder / f"mdl_{name}.csv", index=False)


def _roster(known: Records) -> Iterator[Table]:
    courses, units = known.courses, known.courses.drop_duplicates("unit")
    yield "user", rows_of(id=known.users.values, idnumber=known.users.index)
    yield "course_categories", rows_of(id=units.unit, name=units.department)
    taught = rows_of(
        id=courses.course,
        category=courses.unit,
        shortname=courses.course_code,
        fullname=courses.title,
        idnumber=courses.course_id,
        startdate=courses.opens,
        enddate=courses.closes.mask(courses.default_end, courses.opens + DEFAULT_LENGTH),
    )
    yield (
        "course",
        together(rows_of(id=[1], category=0, shortname="Home", startdate=0, enddate=0), taught).assign(visible=1),
    )
    yield "enrol", rows_of(id=courses.course, courseid=courses.course, enrol="database", status=0)
    yield "role", rows_of(id=[TEACHER_ROLE, STUDENT_ROLE], archetype=["editingteacher", "student"])
    yield "context", rows_of(id=courses.course + 1000, contextlevel=50, instanceid=courses.course)
    students = known.enrollments[~_unenrolled(known.enrollments)]
    joined_at = students.resumed_at.fillna(students.enrolled_at)
    suspended_at = students.dropped_at.fillna(students.shut_out_at)
    members = together(
        rows_of(
            userid=students.user,
            course=students.course,
            roleid=STUDENT_ROLE,
            status=suspended_at.notna().astype(int),
            timecreated=joined_at,
            timemodified=suspended_at.fillna(joined_at),
            timestart=0,
            timeend=students.access_until,
        ),
        rows_of(
            userid=courses.teacher, course=courses.course, roleid=TEACHER_ROLE, status=0, timecreated=0, timemodified=0
        ),
    )
    yield (
        "user_enrolments",
        members.drop(columns="roleid").rename(columns={"course": "enrolid"}).fillna({"timestart": 0, "timeend": 0}),
    )
    yield "role_assignments", rows_of(userid=members.userid, roleid=members.roleid, contextid=members.course + 1000)


def _gradebook(known: Records) -> Iterator[Table]:
    """Yield the gradebook's tables.

    A total is a weighted mean of categories, each a simple weighted mean of its items.
    """
    groups, work, course = known.groups, known.assignments, known.courses.course
    yield (
        "grade_categories",
        together(
            rows_of(id=course * 10 + ROOT, aggregation=10),
            rows_of(id=groups.group_number, parent=groups.course * 10 + ROOT, aggregation=11),
        ),
    )
    items = together(
        rows_of(
            id=work.assignment,
            courseid=work.course,
            categoryid=work.group_number,
            itemtype="mod",
            itemname=work.title,
            itemmodule=np.where(work.group == "Quizzes", "quiz", "assign"),
            iteminstance=work.assignment,
            grademax=work.points_possible,
            aggregationcoef=0.0,
        ),
        rows_of(
            id=10**8 + groups.group_number,
            courseid=groups.course,
            itemtype="category",
            iteminstance=groups.group_number,
            grademax=100.0,
            aggregationcoef=groups.weight,
        ),
        rows_of(id=10**9 + course, courseid=course, itemtype="course", iteminstance=course * 10 + ROOT, grademax=100.0),
    )
    yield "grade_items", items.assign(gradetype=1, grademin=0.0, hidden=0)

    rows, students = known.submissions, known.enrollments
    unposted = rows.submitted_at.notna() & rows.posted_at.isna()
    grades = together(
        rows_of(
            itemid=rows.assignment,
            userid=rows.user,
            finalgrade=rows.score.mask(unposted, 1.0),
            hidden=unposted.astype(int),
            excluded=rows.enrolled_at.where(rows.excused, 0),
            timemodified=rows.posted_at,
            erased=_unenrolled(rows),
        ),
        rows_of(
            itemid=10**9 + students.course,
            userid=students.user,
            finalgrade=_totals(known),
            hidden=0,
            excluded=0,
            timemodified=students.posted_at,
            erased=_unenrolled(students),
        ),
    )
    if known.untidy:
        grades["overridden"] = np.r_[np.zeros(len(rows)), students.posted_at.where(students.corrected, 0)]
    erased = grades.pop("erased")
    yield "grade_grades", grades[~erased]
    yield (
        "grade_grades_history",
        together(grades[erased].assign(action=2), grades[erased].assign(action=3, timemodified=known.cut - 1)),
    )


def _totals(known: Records) -> pd.Series:
    """Return each enrolment's course total.

    An untidy college keeps Moodle's default, which leaves out work with no mark. A correction overrides the total.
    """
    students, marked = known.enrollments, known.submissions.dropna(subset="score")
    if not known.untidy:
        return students.final_score
    enrollment = marked.course * 10**7 + marked.user
    earned = (marked.weight * marked.score / marked.points_possible).groupby(enrollment).sum()
    mean = students.number.map(100 * earned / marked.weight.groupby(enrollment).sum()).round(5)
    return students.final_score.where(students.corrected | students.final_score.isna(), mean)


def _restrictions(known: Records) -> Iterator[Table]:
    """Yield the tables that keep work to a group, and free a student from an assignment's deadline.

    A course's group has the course's number.
    """
    work, rows = known.assignments[~known.assignments.for_everyone], known.submissions
    yield "modules", rows_of(id=[ASSIGN_MODULE], name="assign")
    condition = '{"op":"&","c":[{"type":"group","id":' + work.course.astype(str) + '}],"showc":[false]}'
    yield "course_modules", rows_of(module=ASSIGN_MODULE, instance=work.assignment, visible=1, availability=condition)
    yield "groups", rows_of(id=work.course.unique(), courseid=work.course.unique())
    members = rows[~rows.for_everyone & ~_unenrolled(rows)].drop_duplicates(["course", "user"])
    yield "groups_members", rows_of(groupid=members.course, userid=members.user, timeadded=members.enrolled_at)
    freed = rows[rows.lifted & (rows.group != "Quizzes")]
    yield "assign_overrides", rows_of(assignid=freed.assignment, userid=freed.user, groupid=np.nan, duedate=0)


def _activities(known: Records) -> Iterator[Table]:
    work, rows = known.assignments, known.submissions
    quiz, tried = work[work.group == "Quizzes"], rows[rows.group == "Quizzes"]
    assign, written = work[work.group != "Quizzes"], rows[rows.group.isin(["Homework", "Practice"])]
    yield (
        "assign",
        rows_of(
            id=assign.assignment,
            course=assign.course,
            duedate=assign.due_at,
            nosubmissions=(assign.group == "Exams").astype(int),
        ),
    )
    yield "quiz", rows_of(id=quiz.assignment, course=quiz.course, timeclose=quiz.due_at)
    # Opening an assignment makes a row, and so does starting a quiz.
    yield (
        "assign_submission",
        rows_of(
            assignment=written.assignment,
            userid=written.user,
            groupid=0,
            status=np.where(written.submitted_at.notna(), "submitted", np.where(written.user % 2, "new", "draft")),
            timemodified=written.submitted_at.fillna(written.enrolled_at),
        ),
    )
    state = np.where(tried.submitted_at.notna(), "finished", "abandoned")
    yield (
        "quiz_attempts",
        rows_of(
            quiz=tried.assignment, userid=tried.user, state=state, preview=0, timefinish=tried.submitted_at.fillna(0)
        ),
    )
    yield (
        "assign_user_flags",
        rows_of(assignment=written.assignment, userid=written.user, extensionduedate=written.extended_to.fillna(0)),
    )
    longer = tried[tried.extended_to.notna() | tried.lifted]
    yield (
        "quiz_overrides",
        rows_of(quiz=longer.assignment, userid=longer.user, groupid=np.nan, timeclose=longer.extended_to.fillna(0)),
    )


def _messages(events: pd.DataFrame) -> Iterator[Table]:
    sent = events[events.kind != "view"]
    conversation = sent.course * 10**7 + sent.user
    author = sent.user.where(sent.kind == "student_message", sent.teacher)
    yield (
        "messages",
        rows_of(id=np.arange(len(sent)) + 1, useridfrom=author, conversationid=conversation, timecreated=sent["at"]),
    )
    yield "message_conversations", rows_of(id=conversation.unique(), type=1)
    yield (
        "message_conversation_members",
        together(
            *(rows_of(conversationid=conversation, userid=user) for user in (sent.user, sent.teacher))
        ).drop_duplicates(),
    )


def _log(known: Records, events: pd.DataFrame) -> Table:
    def logged(target: str, action: str, **columns: object) -> pd.DataFrame:
        return rows_of(**columns, eventname=f"\\core\\event\\{target}_{action}", target=target, action=action)

    seen, students = events[events.kind == "view"], known.enrollments
    back = students[students.resumed_at.notna()]
    joined = together(students, back.assign(enrolled_at=back.resumed_at))
    views = logged(
        "course",
        "viewed",
        userid=seen.user,
        courseid=seen.course,
        timecreated=seen["at"],
        origin=np.where(seen.user % 3, "web", "ws"),
    )
    left = together(students[_unenrolled(students)], back.assign(dropped_at=back.paused_at))
    leaving = {
        "userid": ADMINISTRATOR,
        "relateduserid": left.user,
        "courseid": left.course,
        "timecreated": left.dropped_at,
        "origin": "cli",
    }
    some = [views[views.timecreated % 40 == remainder] for remainder in range(4)]
    rows = together(
        views,
        logged(
            "user_enrolment",
            "created",
            userid=ADMINISTRATOR,
            relateduserid=joined.user,
            courseid=joined.course,
            timecreated=joined.enrolled_at,
            origin="cli",
        ),
        logged("role", "unassigned", **leaving, objectid=STUDENT_ROLE),
        logged("user_enrolment", "deleted", **leaving),
        some[0].assign(realuserid=ADMINISTRATOR),
        some[1].assign(origin="cli"),
        some[2].assign(userid=some[2].courseid.map(known.courses.set_index("course").teacher)),
        some[3].assign(eventname="\\core\\event\\user_loggedin", target="user", action="loggedin", courseid=0),
    ).sort_values("timecreated", kind="stable")
    rows.insert(0, "id", np.arange(len(rows)) + 1)
    return "logstore_standard_log", rows


def _unenrolled(rows: pd.DataFrame) -> pd.Series:
    """Return which rows are of unenrolled students.

    Half of those who withdraw are unenrolled, which erases them, and the rest are suspended. Whoever leaves with no
    outcome is unenrolled.
    """
    return rows.dropped_at.notna() & ((rows.user % 2 == 1) | rows.outcome.isna())
