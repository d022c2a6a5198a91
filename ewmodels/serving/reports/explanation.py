"""Gathers what was published about one student on one night. Nothing is scored again."""

from datetime import date
from typing import Any

from ewmodels.errors import UserError
from ewmodels.ingest.current_ids import under_current_ids_sql
from ewmodels.warehouse.reader import Reader

type Record = dict[str, Any]


def _own(table: str, by_course: bool = True) -> str:
    """Return SQL for the rows of student $1, under any id that they have had. $2 lists those ids."""
    rows = under_current_ids_sql(f"(from {table} where student_id in (select unnest($2)))", by_course)
    return f"(from {rows} where student_id = $1)"


_IDS = "select distinct former_id, student_id from former_ids where $1 in (former_id, student_id)"
_NIGHTS = f"""
select as_of from {_own("course_risk")} union select as_of from {_own("student_risk", by_course=False)}
union select as_of from grade_forecast where student_id = $1
union select as_of from student_outlook where student_id = $1
"""
_SUMMARY = f"from {_own('student_risk', by_course=False)} where as_of = $3"
_PLACE = f"from {_own('worklist')} where as_of = $3"
_OUTLOOK = "from student_outlook where student_id = $1 and as_of = $2"
_OUTREACH = "(select *, strftime(contacted_at at time zone 'UTC', '%Y%m%dT%H%M%S') as run_id from outreach)"
_CONTACTS = f"""
select contacted_at, adviser_id, kind, result from {_own(_OUTREACH, by_course=False)} where contacted_at::date < $3
order by contacted_at desc, delivered desc limit 3
"""
_SCORES = f"""
select scores.*, title from {_own("course_risk")} scores left join courses using (course_id)
where as_of = $3 order by at_risk desc, risk desc nulls last, course_id
"""
_PATH = f"""
select as_of, risk, at_risk, coalesce(model_version, method) as scored_by, backfilled from {_own("course_risk")}
where as_of <= $3 and course_id = $4 order by as_of
"""
# After an interrupted publish, `risk_reasons` may still describe an earlier run of the night.
_REASONS = f"select factor, reason from {_own('risk_reasons')} where as_of = $3 and course_id = $4 and run_id = $5"
_FORECASTS = """
with standing as (select term_id, max(as_of) as as_of from grade_forecast where as_of <= $2 group by term_id)
select forecast.* from grade_forecast forecast join standing using (term_id, as_of) join terms using (term_id)
where student_id = $1 and (start_date >= $2 or as_of = $2) order by start_date, fail_probability desc, course_code
"""


def gather_explanation(reader: Reader, student_id: str, as_of: date | None) -> Record:
    """Gather what was published about a student on one night. Without a date, use the student's latest night."""
    changes = reader.records(_IDS, [student_id])
    student = [student_id, [student_id, *(change["former_id"] for change in changes)]]
    nights = [row["as_of"] for row in reader.records(_NIGHTS, student)]
    if not nights:
        if len(now := {change["student_id"] for change in changes} - {student_id}) == 1:
            return gather_explanation(reader, now.pop(), as_of)
        raise UserError("Nothing has been published about that student. Check the id against `student_id`.")
    night = as_of or max(nights)
    if night not in nights:
        nearest = sorted(sorted(nights, key=lambda other: abs(other - night))[:2])
        raise UserError(
            f"Nothing was published about that student on {night}. "
            f"The nearest nights with something: {', '.join(map(str, nearest))}."
        )
    listed = reader.records(_SUMMARY, [*student, night])
    models = {model["model_version"]: model for model in reader.records("from models")}
    courses = reader.records(_SCORES, [*student, night])
    for course in courses:
        key = [*student, night, course["course_id"]]
        course["path"] = reader.records(_PATH, key)
        reasons = reader.records(_REASONS, [*key, course["run_id"]])
        course["factors"] = {row["factor"]: row["reason"] for row in reasons}
        course["model"] = models.get(course["model_version"])
    return {
        "student_id": student_id,
        "as_of": night,
        "summary": listed[0] if listed else None,
        "worklist": next(iter(reader.records(_PLACE, [*student, night])), None),
        "outlook": next(iter(reader.records(_OUTLOOK, [student_id, night])), None),
        "contacts": reader.records(_CONTACTS, [*student, night]),
        "courses": courses,
        "forecasts": reader.records(_FORECASTS, [student_id, night]),
    }
