"""One small Moodle in a real PostgreSQL. Expected values follow from Moodle's rules, not from the reader."""

from datetime import UTC, datetime

import pytest

from ewmodels.ingest.reading.fields import listed_fields
from ewmodels.ingest.sources.moodle.tables import COLUMNS, REQUIRED
from tests.sites import SiteFolder

pytestmark = pytest.mark.slow

USERS = ["plain", "suspended", "twice", "left", "extended", "own", "grouped", "fallback", "teacher", "former"]
U = {name: number for number, name in enumerate(USERS, 11)}
COURSE, STUDENT, TEACHER = 2, 12, 3
ESSAY, QUIZ, EXAM, BONUS, TOTAL = 1, 2, 3, 4, 9


def at(day):
    """Noon on that day of September."""
    return int(datetime(2025, 9, day, 12, tzinfo=UTC).timestamp())


def logged(number, user, action="viewed", **more):
    row = {"id": number, "userid": U[user], "action": action, "courseid": COURSE, "timecreated": at(3), "origin": "web"}
    return row | more


def insert(connection, table, *rows):
    for row in rows:
        connection.execute(
            f"INSERT INTO m_{table} ({', '.join(row)}) VALUES ({', '.join(['%s'] * len(row))})", list(row.values())
        )


def create(connection):
    types = {"bigint": "bigint", "double": "numeric(10,5)"}
    for table, columns in COLUMNS.items():
        defined = ", ".join(f"{field.name} {types.get(field.type, 'text')}" for field in listed_fields(columns))
        connection.execute(f"CREATE TABLE m_{table} ({defined})")

    def add(table, names, *rows):
        insert(connection, table, *(dict(zip(names.split(), row, strict=True)) for row in rows))

    add("user", "id idnumber", *((number, name) for name, number in U.items()))
    add(
        "course",
        "id category shortname idnumber startdate enddate",
        (1, 0, "Home", "", 0, 0),
        (COURSE, 1, "BIO", "bio", at(1), at(30)),
        (3, 1, "Play", "", at(1), 0),
    )
    add("role", "id archetype", (STUDENT, "student"), (TEACHER, "editingteacher"), (5, "guest"))
    add("context", "id contextlevel instanceid", (20, 50, COURSE), (30, 50, 3), (70, 70, COURSE))
    add("enrol", "id courseid status", (1, COURSE, 0), (2, COURSE, 0), (3, 3, 0))
    present = [user for user in USERS if user not in ("left", "former")]
    add(
        "role_assignments",
        "userid roleid contextid",
        *((U[user], TEACHER if user == "teacher" else STUDENT, 20) for user in present),
        (U["plain"], STUDENT, 30),
        (U["teacher"], STUDENT, 70),
    )
    add(
        "user_enrolments",
        "enrolid userid status timeend timemodified",
        *((1, U[user], int(user in ("suspended", "twice")), 0, at(8)) for user in present),
        (2, U["twice"], 0, 0, at(8)),
        (3, U["plain"], 0, 0, at(8)),
    )

    add("grade_categories", "id parent aggregation", (1, None, 10), (2, 1, 13))
    add(
        "grade_items",
        "id courseid categoryid itemtype itemmodule iteminstance grademin grademax aggregationcoef",
        (ESSAY, COURSE, 2, "mod", "assign", 7, 0, 30, 0),
        (QUIZ, COURSE, 2, "mod", "quiz", 7, 0, 10, 0),
        (EXAM, COURSE, 1, "mod", "assign", 8, 0, 100, 1),
        (BONUS, COURSE, 2, "manual", None, None, 0, 5, 1),
        (8, COURSE, None, "category", None, 2, 0, 40, 3),
        (TOTAL, COURSE, None, "course", None, 1, 0, 20, 0),
    )
    grade = "itemid userid finalgrade hidden excluded timemodified"
    add(
        "grade_grades",
        grade,
        (ESSAY, U["plain"], 21, at(15), 0, at(12)),
        (QUIZ, U["plain"], 8, 1, 0, at(12)),
        (ESSAY, U["twice"], None, 0, at(9), None),
        (TOTAL, U["plain"], 15, 0, 0, at(12)),
    )
    add(
        "grade_grades_history",
        f"action {grade}",
        (2, ESSAY, U["left"], 6, 0, 0, at(5)),
        (3, ESSAY, U["left"], 6, 0, 0, at(7)),
    )
    add("assign", "id duedate nosubmissions", (7, at(10), 0), (8, at(25), 1))
    add("quiz", "id timeclose", (7, at(10)))
    add(
        "groups_members",
        "groupid userid",
        *((group, U[user]) for group in (1, 2) for user in ("extended", "own", "grouped", "fallback")),
    )
    add(
        "assign_submission",
        "assignment userid groupid status timemodified",
        (7, U["plain"], 0, "submitted", at(9)),
        (7, U["plain"], 0, "submitted", at(14)),
        (7, U["suspended"], 0, "draft", at(5)),
        (7, 0, 1, "submitted", at(6)),
    )
    add(
        "quiz_attempts",
        "quiz userid state preview timefinish",
        (7, U["plain"], "finished", 0, at(8)),
        (7, U["plain"], "finished", 1, at(2)),
        (7, U["twice"], "abandoned", 0, 0),
    )
    add("assign_user_flags", "assignment userid extensionduedate", (7, U["extended"], at(20)), (7, U["own"], 0))
    add(
        "assign_overrides",
        "assignid userid groupid sortorder duedate",
        (7, U["extended"], None, None, at(22)),
        (7, U["own"], None, None, at(13)),
        (7, U["fallback"], None, None, None),
        (7, None, 1, 2, at(18)),
        (7, None, 2, 1, at(16)),
    )
    add(
        "quiz_overrides",
        "quiz userid groupid timeclose",
        (7, U["own"], None, at(11)),
        (7, None, 1, at(18)),
        (7, None, 2, 0),
    )
    add("message_conversations", "id type", (1, 1), (2, 1))
    add(
        "message_conversation_members",
        "conversationid userid",
        (1, U["plain"]),
        (1, U["teacher"]),
        (2, U["plain"]),
        (2, U["own"]),
    )
    add(
        "messages",
        "id useridfrom conversationid timecreated",
        (1, U["plain"], 1, at(4)),
        (2, U["teacher"], 1, at(5)),
        (3, U["plain"], 2, at(4)),
    )

    leaving = [
        ("created", "user_enrolment", 2, None),
        ("unassigned", "role", 7, STUDENT),
        ("deleted", "user_enrolment", 7, None),
    ]
    insert(
        connection,
        "logstore_standard_log",
        logged(1, "plain"),
        logged(2, "plain", origin="ws"),
        logged(3, "plain", origin="cli"),
        logged(4, "plain", realuserid=U["teacher"]),
        logged(5, "plain", "updated"),
        logged(6, "teacher"),
        logged(7, "left"),
        *(
            logged(
                10 + n, "teacher", action, target=target, timecreated=at(day), objectid=role, relateduserid=U["left"]
            )
            for n, (action, target, day, role) in enumerate(leaving)
        ),
        logged(20, "teacher", "unassigned", target="role", objectid=TEACHER, relateduserid=U["former"]),
        logged(21, "teacher", "deleted", target="user_enrolment", relateduserid=U["former"]),
    )


@pytest.fixture(scope="module")
def moodle(spark, postgres, tmp_path_factory):
    url = postgres.create_database("moodle")
    site = SiteFolder(tmp_path_factory.mktemp("moodle")).init(
        "timezone=UTC", "sources.moodle.prefix=m_", sources=[f"moodle={url}"]
    )
    with postgres.connect("moodle") as connection, pytest.MonkeyPatch.context() as patch:
        patch.setenv("EW_SOURCE_PASSWORD", postgres.password)
        create(connection)
        site.ew("ingest")
        # The next night: a row that committed late, a new one, and the old ones purged.
        connection.execute("DELETE FROM m_logstore_standard_log")
        insert(connection, "logstore_standard_log", logged(15, "own"), logged(30, "own", timecreated=at(4)))
        site.ew("ingest")
    return site.shared()


def column(site, query):
    return dict(row.values() for row in site.sql(query))


def test_a_view_is_the_students_own_from_a_browser_or_the_app_and_outlives_a_purge(moodle):
    assert column(moodle, "select student_id, count(*) from events where kind = 'view' group by 1") == {
        "plain": 2,
        "left": 1,
        "own": 2,
    }


def test_with_no_registrar_a_course_needs_both_dates_and_its_month_is_its_term(moodle):
    assert column(moodle, "select course_id, term_id from courses") == {"bio": "2025-09"}
    assert column(moodle, "select start_date, end_date from terms") == {"2025-09-01": "2025-09-30"}


def test_students_are_found_by_archetype_and_leave_when_their_last_enrollment_does(moodle):
    left = column(moodle, "select student_id, day(dropped_at) from enrollments")
    assert left == dict.fromkeys(USERS[:8]) | {"suspended": 8, "left": 7}


def test_a_student_who_unenrolled_is_rebuilt_from_the_log_and_the_grade_history(moodle):
    assert moodle.value("select day(enrolled_at) from enrollments where student_id = 'left'") == 2
    assert column(moodle, "select score, day(posted_at) from submissions where student_id = 'left'") == {6: 5}


def test_weights_multiply_down_the_categories_and_extra_credit_has_none(moodle):
    # The category counts 3 to the exam's 1, and is shared 30:10.
    weights = column(moodle, "select assignment_id, weight from assignments")
    assert weights == {"moodle:1": 56.25, "moodle:2": 18.75, "moodle:3": 25, "moodle:4": 0}
    assert moodle.value("select list(assignment_id order by 1) from assignments where expects_submission") == [
        "moodle:1",
        "moodle:2",
    ]


def test_the_total_is_a_percentage(moodle):
    assert moodle.value("select final_score from enrollments where student_id = 'plain'") == 75


def test_work_is_handed_in_at_its_first_real_attempt_and_a_teams_counts_for_each_member(moodle):
    handed_in = (
        "select student_id, day(submitted_at) from submissions where submitted_at is not null and assignment_id ="
    )
    assert column(moodle, f"{handed_in} 'moodle:1'") == {"plain": 9} | dict.fromkeys(USERS[4:8], 6)
    assert column(moodle, f"{handed_in} 'moodle:2'") == {"plain": 8}


def test_a_hidden_grade_counts_only_once_it_is_shown_and_an_excluded_one_is_excused(moodle):
    shown = "select assignment_id, [score, day(posted_at)] from submissions where student_id = 'plain'"
    assert column(moodle, shown) == {"moodle:1": [21, 15], "moodle:2": [None, None]}
    assert column(moodle, "select student_id, day(status_at) from submissions where status = 'excused'") == {"twice": 9}


def test_an_extension_beats_a_users_override_which_beats_the_first_groups(moodle):
    due = column(moodle, "select student_id, day(due_at) from submissions where assignment_id = 'moodle:1'")
    assert [due[user] for user in USERS[4:8]] == [20, 13, 16, None]


def test_of_a_quizs_group_overrides_never_closing_wins(moodle):
    due = column(
        moodle,
        "select student_id, coalesce(status, day(due_at)::text) from submissions where assignment_id = 'moodle:2'",
    )
    assert (due["own"], due["grouped"]) == ("11", "none")


def test_a_private_message_counts_in_the_course_shared_with_the_teacher(moodle):
    sent = column(moodle, "select kind, student_id || ' ' || day(day) from events where kind != 'view'")
    assert sent == {"student_message": "plain 4", "instructor_message": "plain 5"}


def test_a_refused_login_is_explained_without_the_password(moodle, tmp_path, monkeypatch):
    monkeypatch.setenv("EW_SOURCE_PASSWORD", "mistyped")
    outcome = moodle.copy_to(tmp_path).attempt("ingest")
    assert outcome.code == 2
    assert "$EW_SOURCE_PASSWORD" in outcome.err
    assert "mistyped" not in outcome.err


def test_two_dumps_of_a_table_in_one_folder_are_refused_by_name(site):
    def dump(table, suffix=""):
        names = [field.name for field in listed_fields(COLUMNS[table])]
        site.write(f"mdl_{table}{suffix}.csv", f"{','.join(names)}\n{','.join('1' * len(names))}\n")

    for table in REQUIRED:
        dump(table)
    dump("course", "_2025-09-02")
    outcome = site.init("timezone=UTC", sources=[f"moodle={site.exports}"]).attempt("ingest")
    assert outcome.code == 2
    for part in ("mdl_course.csv", "mdl_course_2025-09-02.csv", "Keep only the newest dump"):
        assert part in outcome.err
