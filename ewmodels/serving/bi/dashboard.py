"""Says what the advisers' dashboard shows: its queries, charts, tabs and filters."""

from dataclasses import dataclass
from typing import Any

from ewmodels.risk.tables import COURSE_RISK, COURSE_RISK_CURRENT, RISK_REASONS
from ewmodels.serving.advising_tables import WORKLIST_COUNTS, WORKLIST_CURRENT
from ewmodels.serving.outlook_tables import COURSE_OUTLOOK, STUDENT_OUTLOOK_CURRENT
from ewmodels.serving.postgres.schema import LOADS
from ewmodels.serving.tables import COURSE_SUMMARY, DEPARTMENT_SUMMARY, DIM_COURSE, DIM_STUDENT
from ewmodels.warehouse.declaration import Column, Table


@dataclass(frozen=True)
class Dataset:
    name: str
    sql: str
    """A query in which {ew} stands for the schema. Each that names students has `adviser_id`, for a row filter."""
    columns: tuple[Column, ...]


@dataclass(frozen=True)
class Chart:
    title: str
    dataset: Dataset
    kind: str
    options: dict[str, Any]
    width: int = 12
    """In twelfths of the page."""
    height: int = 50
    """In steps of 8 pixels."""


def _dataset(table: Table, joins: str = "", where: str = "true", **added: tuple[str, Column]) -> Dataset:
    own = [f"facts.{name}" for name in table.names if name not in added]
    selected = ", ".join([*own, *(f"{sql} AS {name}" for name, (sql, _) in added.items())])
    columns = [column for column in table.columns if column.name not in added]
    columns += [Column(name, column.type, column.description) for name, (_, column) in added.items()]
    return Dataset(table.name, f"SELECT {selected} FROM {{ew}}.{table.name} facts {joins} WHERE {where}", (*columns,))


def _table(title: str, dataset: Dataset, columns: str, order: str, width: int = 12, height: int = 50) -> Chart:
    """List rows. In `order`, a name with a minus sorts downwards."""
    shown = columns.split()
    formats = {name: {"d3NumberFormat": ".0%", "d3SmallNumberFormat": ".0%"} for name in _SHARES if name in shown}
    formats |= {name: {"d3NumberFormat": ".1f", "d3SmallNumberFormat": ".1f"} for name in _AMOUNTS if name in shown}
    widths = {name: {"columnWidth": pixels} for name, pixels in _WIDTHS.items() if name in shown}
    options = {
        "query_mode": "raw",
        "all_columns": shown,
        "order_by_cols": [f'["{name.lstrip("-")}", {str(name[0] != "-").lower()}]' for name in order.split()],
        "row_limit": 5000,
        "table_timestamp_format": "%Y-%m-%d",
        "column_config": formats | widths,
        "show_cell_bars": False,
        # Titles and results are users' text.
        "allow_render_html": False,
    }
    return Chart(title, dataset, "table", options, width, height)


def _metric(sql: str, label: str) -> dict[str, str]:
    return {"expressionType": "SQL", "sqlExpression": sql, "label": label}


def _lines(title: str, dataset: Dataset, value: str, by: str, width: int = 12) -> Chart:
    options = {"x_axis": "as_of", "metrics": [_metric(value, title)], "groupby": [by], "row_limit": 50_000}
    options |= {"y_axis_format": ".0%", "x_axis_time_format": "%d %b", "show_legend": True, "markerEnabled": True}
    return Chart(title, dataset, "echarts_timeseries_line", options, width)


_SHARES = ("risk", "risk_change_7d", "at_risk_share", "mean_risk", "contribution", "leave_probability")
_AMOUNTS = ("expected_credits", "expected_gpa", "expected_failures")
_WIDTHS = {"why_now": 230, "reason_1": 260, "reason_2": 200, "what_changed": 170, "still_to_come": 190}
_NAMED = "JOIN {ew}.dim_course USING (course_id) JOIN {ew}.dim_student USING (student_id)"
_COURSE = {"course": ("dim_course.title", DIM_COURSE.column("title"))}
_ADVISER = {"adviser_id": ("dim_student.adviser_id", DIM_STUDENT.column("adviser_id"))}
_NAMES = _COURSE | _ADVISER
_TONIGHT = "facts.as_of = (SELECT max(as_of) FROM {ew}.course_risk_current)"
_RUNNING = "facts.term_id IN (SELECT term_id FROM {ew}.course_risk_current)"

_LIST = _dataset(WORKLIST_CURRENT)
_COUNTS = _dataset(WORKLIST_COUNTS, where=_TONIGHT)
_COURSES_NOW = _dataset(COURSE_RISK_CURRENT, _NAMED, "true", **_NAMES)
_PATHS = _dataset(Table(COURSE_RISK.name, "", COURSE_RISK_CURRENT.columns), _NAMED, _RUNNING, **_NAMES)
_REASONS = _dataset(RISK_REASONS, _NAMED, f"{_TONIGHT} AND reason IS NOT NULL AND abs(contribution) >= 0.005", **_NAMES)
_CLASSES = _dataset(COURSE_SUMMARY, "JOIN {ew}.dim_course USING (course_id)", _TONIGHT, **_COURSE)
_DEPARTMENTS = _dataset(DEPARTMENT_SUMMARY, where=_RUNNING)
_OUTLOOK = _dataset(STUDENT_OUTLOOK_CURRENT, "JOIN {ew}.dim_student USING (student_id)", "true", **_ADVISER)
_EXPECTED = _dataset(COURSE_OUTLOOK, where="facts.as_of = (SELECT max(as_of) FROM {ew}.course_outlook)")
_FRESHNESS = Dataset(
    "freshness",
    "SELECT max(as_of) AS as_of, current_date - max(as_of) AS days_old, count(*) AS enrollments, "
    "count(*) - count(risk) AS unscored, string_agg(DISTINCT coalesce(model_version, method), ', ') AS scored_by, "
    "bool_and(calibrated) AS calibrated FROM {ew}.course_risk_current",
    (
        *map(COURSE_RISK.column, ("as_of", "calibrated")),
        Column("days_old", "int", "Days since that night."),
        Column("enrollments", "bigint", "Current enrolments."),
        Column("unscored", "bigint", "Those with no risk."),
        Column("scored_by", "string", "The models that scored them."),
    ),
)
_LOADS = Dataset(
    "loads",
    "SELECT table_name, max(part) FILTER (WHERE part LIKE '____-__-__') AS part, "
    "to_char(max(loaded_at), 'YYYY-MM-DD HH24:MI TZ') AS loaded "
    "FROM {ew}.ew_loads WHERE table_name != 'ew_loads' GROUP BY table_name",
    (*map(LOADS.column, ("table_name", "part")), Column("loaded", "string", "When the table last changed.")),
)

_NEXT_TERM = "leave_probability leave_reason_1 leave_reason_2 registered_next_term expected_credits expected_gpa"
_WHY = "reason_1 reason_2 what_changed still_to_come"
TABS: dict[str, list[list[Chart]]] = {
    "Worklist": [
        [
            _table(
                "The caseload",
                _COUNTS,
                "as_of adviser_id students flagged listed contacted waiting",
                "adviser_id",
                12,
                17,
            )
        ],
        [
            _table(
                "To contact this week",
                _LIST,
                f"position student_id course_title why_now {_WHY} last_contact_at",
                "adviser_id position",
                height=150,
            )
        ],
    ],
    "One student": [
        [_table("Current courses", _COURSES_NOW, f"course risk calibrated at_risk {_WHY}", "-risk", height=36)],
        [_table("Next term", _OUTLOOK, _NEXT_TERM, "student_id", height=21)],
        [
            _lines("Risk, night by night", _PATHS, "max(risk)", "course", 6),
            _table("What moved the risk", _REASONS, "course contribution reason", "-contribution", 6),
        ],
    ],
    "Courses": [
        [
            _lines(
                "Share of enrolments flagged",
                _DEPARTMENTS,
                "sum(enrollments_at_risk) * 1.0 / sum(enrollments)",
                "department",
            )
        ],
        [
            _table(
                "Courses, by flags",
                _CLASSES,
                "course course_id department enrollments enrollments_at_risk at_risk_share mean_risk",
                "-enrollments_at_risk",
                height=50,
            )
        ],
        [
            _table(
                "Expected failures, with an 80% interval",
                _EXPECTED,
                "stage term_id course_code course_id students expected_failures failures_low failures_high",
                "-expected_failures",
            )
        ],
    ],
    "Freshness": [
        [
            _table(
                "The latest night",
                _FRESHNESS,
                "as_of days_old enrollments unscored scored_by calibrated",
                "as_of",
                12,
                17,
            )
        ],
        [_table("When each table was loaded", _LOADS, "table_name part loaded", "table_name", height=90)],
    ],
}
"""Each tab's rows of charts."""
FILTERS = {"Worklist": (_COUNTS, "adviser_id"), "One student": (_COURSES_NOW, "student_id")}
"""The column of which a tab shows one value at a time."""
LABELS = {
    "as_of": "Night",
    "adviser_id": "Adviser",
    "student_id": "Student",
    "course_title": "Course",
    "position": "#",
    "reason_1": "Main reason",
    "reason_2": "Second reason",
    "what_changed": "Last 7 days",
    "at_risk": "Flagged",
    "last_contact_at": "Last contact",
    "leave_probability": "Chance of leaving",
    "leave_reason_1": "Main reason",
    "leave_reason_2": "Second reason",
    "expected_gpa": "Expected GPA",
    "failures_low": "From",
    "failures_high": "To",
    "calibrated": "Risk is a chance",
    "part": "Latest night",
    "enrollments": "Enrolments",
    "enrollments_at_risk": "Flagged",
    "at_risk_share": "Share flagged",
}
"""The headings that are not simply a column's name."""
