"""Moodle's rules for work and scores, on the pure transforms. Expected values follow from Moodle's source."""

import csv
import json
from collections import defaultdict
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from pyspark.sql import functions as F

from ewmodels.ingest.reading.fields import listed_fields
from ewmodels.ingest.sources.moodle.availability import admits_student, with_groups
from ewmodels.ingest.sources.moodle.coursework import assignments, grades, items, submissions
from ewmodels.ingest.sources.moodle.roster import roles
from ewmodels.ingest.sources.moodle.tables import COLUMNS
from ewmodels.runtime.frames import materialize

TYPES = {"bigint": (pa.int64(), int), "double": (pa.float64(), float)}
COURSE, OTHER_COURSE, WEIGHED_COURSE = 2, 3, 4
ASSIGN, QUIZ, SUBSECTION = 1, 2, 3
A, B, ELSEWHERE, LABS = 1, 2, 3, 7
STUDENTS = {"a": 1, "b": 2, "both": 3, "neither": 4, "joined a late": 5}
EVERYONE = set(STUDENTS)


def at(day):
    """Noon on that day of September."""
    return int(datetime(2025, 9, day, 12, tzinfo=UTC).timestamp())


def day_of(instant):
    return instant and instant.day


def frame(spark, table, rows):
    values = {}
    for field in listed_fields(COLUMNS[table]):
        kind, parse = TYPES.get(field.type, (pa.string(), str))
        cells = (row.get(field.name) for row in rows)
        values[field.name] = pa.array([None if cell in (None, "") else parse(cell) for cell in cells], kind)
    return spark.createDataFrame(pa.table(values))


class Gradebook:
    """What the reader makes of Moodle's tables, which are given as lists of rows."""

    def __init__(self, spark, tables):
        moodle = {table: frame(spark, table, tables.get(table, [])) for table in COLUMNS}
        moodle |= {"roles": roles(moodle), "grades": grades(moodle), "items": materialize(items(moodle))}
        self.moodle = moodle
        self.tasks = {int(row["assignment_id"][2:]): row for row in assignments(moodle, "m").toArrow().to_pylist()}
        self.work = defaultdict(list)
        for row in sorted(submissions(moodle, "m").toArrow().to_pylist(), key=lambda row: row["delivered"]):
            self.work[int(row["assignment_id"][2:]), int(row["lms_user"][2:])].append(row)

    def rows(self, item, user):
        return self.work.get((item, user), [])

    def newest(self, item, user):
        return (self.rows(item, user) or [defaultdict(lambda: None)])[-1]

    def is_set(self, item, user):
        return self.tasks[item]["for_everyone"] or bool(self.rows(item, user))


def tree(op, *children):
    return {"op": op, "c": list(children)}


def group(number):
    return {"type": "group", "id": number}


def date(direction, day):
    return {"type": "date", "d": direction, "t": at(day)}


PASSED = {"type": "grade", "id": 1, "min": 50}
# Every activity is due on the 10th. Each case has its restriction, and the students who owe it.
RESTRICTIONS = {
    "no conditions": (tree("&"), EVERYONE),
    "one group": (tree("&", group(A)), {"a", "both"}),
    "two groups": (tree("&", group(A), group(B)), {"both"}),
    "either group": (tree("|", group(A), group(B)), {"a", "b", "both"}),
    "not both groups": (tree("!&", group(A), group(B)), EVERYONE - {"both"}),
    "neither group": (tree("!|", group(A), group(B)), {"neither"}),
    "any group of the course": (tree("&", {"type": "group"}), {"a", "b", "both"}),
    "a grouping": (tree("&", {"type": "grouping", "id": LABS}), {"b", "both"}),
    "the activity's grouping": (tree("&", {"type": "grouping", "activity": True}), {"b", "both"}),
    "nested negations": (tree("!|", tree("!&", group(A)), group(B)), {"a"}),
    "a grade": (tree("&", PASSED), set()),
    "not a grade": (tree("!&", PASSED), set()),
    "a grade or a group": (tree("|", PASSED, group(B)), {"b", "both"}),
    "open for a week": (tree("&", date(">=", 3), date("<", 10)), EVERYONE),
    "opens after the deadline": (tree("&", date(">=", 12)), set()),
    "not before the 12th": (tree("!&", date("<", 12)), set()),
    "a date for each group": (
        tree("|", tree("&", group(A), date(">=", 3)), tree("&", group(B), date(">=", 12))),
        {"a", "both"},
    ),
    "cut short": ('{"op":"&","c":[{"ty', set()),
}
# Each case has the item's `hidden` by day, the grade's (mark, hidden) by day, and the marks seen with their days.
MARKS = {
    "item shown later": ({1: 0, 8: 1, 16: 0}, {12: (80, 0)}, [(80, 16)]),
    "item hidden later": ({1: 0, 20: 1}, {12: (80, 0)}, [(80, 12)]),
    "item hidden for a while": ({1: 0, 14: 1, 16: 0}, {12: (80, 0)}, [(80, 12)]),
    "item never shown": ({1: 0, 8: 1}, {12: (80, 0)}, []),
    "item hidden until a date": ({1: at(18)}, {12: (80, 0)}, [(80, 18)]),
    "item shown before its date": ({1: at(18), 15: 0}, {12: (80, 0)}, [(80, 15)]),
    "grade shown later": ({1: 0}, {12: (80, 1), 16: (80, 0)}, [(80, 16)]),
    "corrected before it was shown": ({1: 1, 16: 0}, {12: (8, 0), 13: (80, 0)}, [(80, 16)]),
    "corrected while hidden": ({1: 0, 14: 1}, {12: (40, 0), 15: (80, 0)}, [(40, 12)]),
    "regraded": ({1: 0}, {12: (40, 0), 15: (80, 0), 17: (80, 0)}, [(40, 12), (80, 15)]),
    "erased": ({1: 0}, {12: (40, 0), 15: (None, 0)}, [(40, 12), (None, None)]),
}
OTHERS = ["section", "subsection", "hidden late", "hidden early", "no history", "rescaled", "quiz", "quiz with grace"]
ITEM = {name: number for number, name in enumerate([*RESTRICTIONS, *MARKS, *OTHERS], 1)}
COUNTED, EXTRA_CREDIT, IN_UNGRADED_CATEGORY = 101, 102, 103


def site_tables():
    tables = defaultdict(list)

    def add(table, names, *rows):
        tables[table] += [dict(zip(names.split(), row, strict=True)) for row in rows]

    def activity(name, hidden=None, module="assign", **placed):
        number, hidden = ITEM[name], hidden or {}
        item = {"id": number, "courseid": COURSE, "itemtype": "mod", "itemmodule": module, "iteminstance": number}
        tables["grade_items"].append(item | {"grademax": 100, "hidden": hidden[max(hidden)] if hidden else 0})
        add("grade_items_history", "oldid timemodified hidden", *((number, at(day), hidden[day]) for day in hidden))
        tables[module].append({"id": number, "duedate": at(10), "timeclose": at(10)})
        tables["course_modules"].append({"module": QUIZ if module == "quiz" else ASSIGN, "instance": number} | placed)

    add("modules", "id name", (ASSIGN, "assign"), (QUIZ, "quiz"), (SUBSECTION, "subsection"))
    add("role", "id archetype", (5, "student"))
    add("context", "id contextlevel instanceid", (20, 50, COURSE))
    add("role_assignments", "userid roleid contextid", *((user, 5, 20) for user in STUDENTS.values()))
    add("groups", "id courseid", (A, COURSE), (B, COURSE), (ELSEWHERE, OTHER_COURSE))
    add("groupings_groups", "groupingid groupid", (LABS, B))
    members = [(A, 1, at(1)), (B, 2, at(1)), (A, 3, at(1)), (B, 3, at(1)), (ELSEWHERE, 4, at(1)), (A, 5, at(15))]
    add("groups_members", "groupid userid timeadded", *members)

    for name, (restriction, _) in RESTRICTIONS.items():
        text = restriction if isinstance(restriction, str) else json.dumps(restriction)
        activity(name, availability=text, groupingid=LABS)
    in_a, not_in_b = json.dumps(tree("&", group(A))), json.dumps(tree("!&", group(B)))
    add("course_sections", "id availability component itemid", (1, in_a, None, None), (2, None, "mod_subsection", 9))
    add("course_modules", "module instance section", (SUBSECTION, 9, 1))
    activity("section", section=1, availability=not_in_b)
    activity("subsection", section=2)
    add("assign_user_flags", "assignment userid extensionduedate", (ITEM["section"], STUDENTS["b"], at(12)))

    grade = "itemid userid finalgrade hidden timemodified"
    for name, (hidden, versions, _) in MARKS.items():
        activity(name, hidden)
        history = [(ITEM[name], 1, *versions[day], at(day)) for day in versions]
        add("grade_grades_history", f"action {grade}", *((2, *row) for row in history))
        # Hiding or showing a grade leaves the time of marking as it was.
        marked_at = min(row[-1] for row in history if row[2] == history[-1][2])
        add("grade_grades", grade, (*history[-1][:-1], marked_at))
    activity("rescaled")
    add("grade_grades_history", f"action rawgrademax {grade}", (2, 20, ITEM["rescaled"], 1, 16, 0, at(12)))
    add("grade_grades", f"rawgrademax {grade}", (100, ITEM["rescaled"], 1, 80, 0, at(12)))

    activity("hidden late", {1: 0, 20: 1}, visible=0)
    activity("hidden early", {1: 0, 5: 1}, visible=0)
    activity("no history", visible=0)
    tables["grade_items"][-1]["hidden"] = 1
    add("grade_grades", grade, (ITEM["no history"], 1, 80, 0, at(12)))
    add("assign_submission", "assignment userid status timemodified", (ITEM["hidden late"], 1, "submitted", at(9)))

    activity("quiz", module="quiz")
    tables["quiz"][-1] |= {"overduehandling": "autosubmit", "graceperiod": 600}
    activity("quiz with grace", module="quiz")
    tables["quiz"][-1] |= {"overduehandling": "graceperiod", "graceperiod": 600}
    add("quiz_overrides", "quiz userid timeclose", (ITEM["quiz"], 3, at(12)))
    finished = [("quiz", 1, at(10) + 60), ("quiz", 2, at(10) + 61), ("quiz", 3, at(12) + 3)]
    finished += [("quiz with grace", 1, at(10) + 660), ("quiz with grace", 2, at(10) + 661)]
    add("quiz_attempts", "state quiz userid timefinish", *(("finished", ITEM[name], *row) for name, *row in finished))
    add("assign_submission", "assignment userid status timemodified", (ITEM["rescaled"], 1, "submitted", at(10) + 3))

    add("grade_categories", "id parent aggregation", (1, None, 12), (2, 1, 13))
    add(
        "grade_items",
        "id courseid categoryid itemtype iteminstance gradetype grademax aggregationcoef",
        (COUNTED, WEIGHED_COURSE, 1, "manual", None, 1, 10, 0),
        (EXTRA_CREDIT, WEIGHED_COURSE, 1, "manual", None, 1, 10, 1),
        (IN_UNGRADED_CATEGORY, WEIGHED_COURSE, 2, "manual", None, 1, 10, 0),
        (104, WEIGHED_COURSE, None, "category", 2, 0, 10, 0),
    )
    return tables


@pytest.fixture(scope="module")
def book(spark):
    return Gradebook(spark, site_tables())


def set_to(book, name):
    return {student for student, user in STUDENTS.items() if book.is_set(ITEM[name], user)}


def marks(book, name):
    return [(row["score"], day_of(row["posted_at"])) for row in book.rows(ITEM[name], 1)]


@pytest.mark.parametrize("name", RESTRICTIONS)
def test_restricted_work_is_owed_by_those_known_to_have_been_let_in(book, name):
    assert set_to(book, name) == RESTRICTIONS[name][1]


def test_a_sections_restriction_adds_to_the_activitys_and_an_extension_lets_nobody_in(book):
    assert set_to(book, "section") == {"a"}


def test_a_subsection_has_the_restriction_of_the_section_that_holds_it(book):
    assert set_to(book, "subsection") == {"a", "both"}


def test_without_the_groups_members_nobody_is_known_to_be_outside_a_group(spark, book):
    moodle = book.moodle | {"groups_members": frame(spark, "groups_members", [])}
    rows = with_groups(moodle["items"].withColumn("userid", F.lit(STUDENTS["neither"])), moodle)
    admitted = dict(rows.select("itemid", admits_student(F.col("class_due"))).collect())
    assert (admitted[ITEM["neither group"]], admitted[ITEM["open for a week"]]) == (False, True)


@pytest.mark.parametrize("name", MARKS)
def test_a_mark_is_known_from_when_the_student_could_first_see_it(book, name):
    assert marks(book, name) == MARKS[name][2]


def test_changing_the_maximum_is_no_regrade(book):
    assert marks(book, "rescaled") == [(80, 12)]


def test_an_activity_hidden_after_its_deadline_is_owed_until_it_was_hidden(book):
    handed_in, missed = (book.newest(ITEM["hidden late"], user) for user in (1, 2))
    assert (day_of(handed_in["submitted_at"]), handed_in["status"]) == (9, None)
    assert (missed["status"], day_of(missed["status_at"])) == ("excused", 20)


@pytest.mark.parametrize("name", ["hidden early", "no history"])
def test_a_hidden_activity_not_known_to_have_been_open_at_its_deadline_is_not_owed(book, name):
    assert set_to(book, name) == set()


@pytest.mark.parametrize(
    ("name", "user", "status"),
    [
        ("quiz", 1, "none"),  # 60 seconds after closing
        ("quiz", 2, None),  # and 61
        ("quiz", 3, "none"),  # 3 seconds after the student's own time
        ("quiz with grace", 1, "none"),
        ("quiz with grace", 2, None),
        ("rescaled", 1, None),  # an assignment, 3 seconds late
    ],
)
def test_only_a_quiz_has_grace(book, name, user, status):
    assert book.rows(ITEM[name], user)[-1]["status"] == status


def test_extra_credit_in_a_mean_and_work_in_an_ungraded_category_have_no_weight(book):
    assert [book.tasks[item]["weight"] for item in (COUNTED, EXTRA_CREDIT, IN_UNGRADED_CATEGORY)] == [100, 0, 0]


def test_a_real_moodles_tables_give_what_its_own_gradebook_says(spark, outside_data):
    def read(path):
        with path.open(newline="", encoding="utf-8") as lines:
            return list(csv.DictReader(lines))

    def local(instant):
        return f"{instant.astimezone(ZoneInfo('Europe/Madrid')):%Y-%m-%d %H:%M:%S}" if instant else ""

    tables = {path.stem.removeprefix("mdl_"): read(path) for path in (outside_data / "moodle/autumn").glob("*.csv")}
    book, users = Gradebook(spark, tables), {row["username"]: int(row["id"]) for row in tables["user"]}
    truths = [row for row in read(outside_data / "moodle/truth.csv") if row["item"] != "Course total"]
    assert len(truths) > 60
    for truth in truths:
        item, user = int(truth["itemid"]), users[truth["student"]]
        task, own = book.tasks[item], book.newest(item, user)
        assert own["score"] == (float(truth["grade"]) if truth["grade"] else None), truth
        assert task["weight"] == pytest.approx(float(truth["weight"]), abs=0.01), truth
        # The truth has these times only for assignments.
        if truth["due"]:
            times = (local(own["due_at"] or task["due_at"]), local(own["submitted_at"]))
            assert times == (truth["due"], truth["handed_in"]), truth
        if not truth["grade"]:
            assert (book.is_set(item, user) and own["status"] != "excused") == (truth["can_see_activity"] == "1"), truth

    number = {truth["item"].split()[0]: int(truth["itemid"]) for truth in truths}
    shown = {
        name: [local(row["posted_at"])[:10] for row in book.rows(number[name], users["ana"])]
        for name in ("A3", "A5", "A6")
    }
    assert shown == {"A3": ["2026-11-16"], "A5": ["2026-11-16"], "A6": ["2026-11-23"]}
    assert book.newest(number["Quiz"], users["gus"])["status"] == "none"
