"""Gathers what a term's report shows."""

from datetime import date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from ewmodels.errors import UserError
from ewmodels.ingest.current_ids import under_current_ids_sql
from ewmodels.serving.reports.trend import Trend
from ewmodels.settings.site import Settings
from ewmodels.warehouse.reader import Reader

MOST_STUDENTS = 500
MOST_COURSES = 300
WEEK = timedelta(7)

# $1 is the term, $2 the night, $3 the adviser or null, and $4 the night that "new" is measured from.
_SCORED = """(select scores.*, adviser_id from course_risk scores left join student_risk using (as_of, student_id)
    where term_id = $1 and as_of = $2)"""
_EARLIER = """(select student_id, course_id, as_of, risk, at_risk, run_id from course_risk
    where term_id = $1 and as_of <= $2)"""
_TONIGHT = f"""
with tonight as (
    from {under_current_ids_sql(_SCORED)}
), listed as (from tonight where $3::text is null or adviser_id = $3)
"""
# One adviser's report has every flag, and that of the whole site only the new ones.
_FLAGS = f"""{_TONIGHT}, history as (
    select student_id, course_id, max(as_of) filter (not at_risk) as last_clear, list(as_of) filter (at_risk) as flags,
           list([as_of - $2, risk] order by as_of) filter (risk is not null) as path
    from {under_current_ids_sql(_EARLIER)}
    semi join (from listed where at_risk) using (student_id, course_id) group by all
), runs as (
    select *, list_min(list_filter(flags, lambda night: night > coalesce(last_clear, date '0001-01-01'))) as since
    from history
)
select student_id, adviser_id, course_id, title, risk, risk_change_7d, reason_1, reason_2, reason_3, since, path,
       since > $4 as is_new, count(*) over () as enrollments,
       count(distinct student_id) filter (since > $4) over () as new_students
from listed join runs using (student_id, course_id) left join dim_course using (course_id)
where since > $4 or $3 is not null order by risk desc nulls last, student_id, course_id limit {MOST_STUDENTS}
"""
_TOTALS = f"""{_TONIGHT}
select count(*) as enrollments, count(*) filter (at_risk) as flagged, count(*) filter (risk is null) as unscored,
       count(distinct student_id) as students, count(distinct student_id) filter (at_risk) as students_flagged,
       bool_or(backfilled) as backfilled, any_value(run_id) as run_id, bool_or(not calibrated) as uncalibrated,
       list(distinct coalesce(model_version, 'the plain rule')) filter (risk is not null) as models
from listed
"""
_BY_NIGHT = """
select as_of, sum(enrollments_at_risk) / sum(enrollments) as share, sum(enrollments)::int as enrollments,
       any_value(run_id) as run_id
from course_summary where term_id = $1 group by all order by as_of
"""
_GROUPS = """
select {key} as name, arg_max(enrollments, as_of) as enrollments, arg_max(enrollments_at_risk, as_of) as flagged,
       arg_max(at_risk_share, as_of) as share, arg_max(mean_risk, as_of) as mean_risk,
       arg_max(at_risk_share, as_of) - max(at_risk_share) filter (as_of = $3) as change,
       list([as_of - $2, at_risk_share] order by as_of) as path
from {table} where term_id = $1 and as_of <= $2 group by all having max(as_of) = $2
"""
_COURSES = f"""
select totals.*, title, count(*) over () as courses
from ({_GROUPS.format(key="course_id", table="course_summary")}) totals
left join dim_course on course_id = name order by flagged desc, share desc, name limit {MOST_COURSES}
"""
_DEPARTMENTS = _GROUPS.format(key="department", table="department_summary") + "order by flagged desc, name"
_OUTLOOK = """
select forecast_term_id as term_id, count(*) as students, count(*) filter (forecast_courses_at_risk > 0) as flagged
from student_risk where as_of = $1 and forecast_courses > 0 and ($2::text is null or adviser_id = $2)
group by all order by students desc limit 1
"""
_WORKLIST = "from worklist where as_of = $1 and adviser_id = $2 order by position"
_LISTS = """
select count(*) as lists, sum(listed)::int as listed, sum(contacted)::int as contacted, sum(waiting)::int as waiting
from worklist_counts where as_of = $1 and ($2::text is null or adviser_id = $2)
"""
_SOURCES = "select source, max(day) as last_day from event_coverage where day < $1 and events > 0 group by 1 order by 1"
_CHECKS = """
select suite, count(*) as checks, max(checked_at) as checked_at,
       list({'description': description, 'severity': severity, 'rows': unexpected_count}) filter (not success) as failed
from (from data_quality qualify run_id = arg_max(run_id, checked_at) over (partition by suite))
group by all order by failed is null, suite
"""
_LAST_RUN = """
select * replace (coalesce(finished_at, started_at) as finished_at) from runs
where command in ('run', 'ingest', 'score', 'publish') and status != 'unfinished' order by started_at desc limit 1
"""
_QUARANTINE = "select table_name, count(*) as rows from quarantine group by all order by rows desc"


def gather(settings: Settings, term_id: str | None, as_of: date | None, adviser: str | None) -> dict[str, Any]:
    reader = Reader(settings)
    term_id, as_of = _choose(reader, term_id, as_of)
    nights = [night for night in reader.records(_BY_NIGHT, [term_id]) if night["as_of"] <= as_of]
    (totals,) = reader.records(_TOTALS, [term_id, as_of, adviser])
    if not totals["enrollments"] and adviser:
        raise UserError(f"That adviser has no student in {term_id} on {as_of}. Check the id against `adviser_id`.")
    if totals["run_id"] != nights[-1]["run_id"]:
        raise UserError(f"The night of {as_of} has been scored again and not published. Run `ew publish` first.")
    # The latest night that is at least a week old; in a term's first week, its first night.
    earlier = [night for night in nights[:-1] if night["as_of"] <= as_of - WEEK] or nights[:-1][:1]
    before = earlier[-1]["as_of"] if earlier else None
    first = (nights[0]["as_of"] - as_of).days
    path = [((night["as_of"] - as_of).days, night["share"]) for night in nights]
    groups = [term_id, as_of, before or date.min]
    courses, departments = reader.records(_COURSES, groups), reader.records(_DEPARTMENTS, groups)
    top = max(share for group in (*courses, *departments) for _, share in group["path"])
    flags = reader.records(_FLAGS, [term_id, as_of, adviser, before or date.min])
    for row in (*courses, *departments):
        row["trend"] = Trend.of(row["path"], first, top)
    for row in flags:
        row["trend"] = Trend.of(row["path"] or [], first, 1)
    return {
        "term_id": term_id,
        "as_of": as_of,
        "adviser": adviser,
        "simulated": settings.simulated,
        "written_at": datetime.now(ZoneInfo(settings.zone)),
        "totals": totals,
        "nights": nights,
        "before": before,
        "change": nights[-1]["share"] - earlier[-1]["share"] if earlier else None,
        "trend": Trend.of(path, first, max(share for _, share in path)),
        "flags": flags,
        "worklist": reader.records(_WORKLIST, [as_of, adviser]),
        "lists": reader.records(_LISTS, [as_of, adviser])[0],
        "courses": courses,
        "departments": departments,
        "outlook": next(iter(reader.records(_OUTLOOK, [as_of, adviser])), None),
        "sources": reader.records(_SOURCES, [as_of]),
        "checks": reader.records(_CHECKS),
        "last_run": next(iter(reader.records(_LAST_RUN)), None),
        "quarantine": reader.records(_QUARANTINE),
    }


def _choose(reader: Reader, term_id: str | None, as_of: date | None) -> tuple[str, date]:
    published = reader.records(
        "select term_id, as_of from course_summary group by all order by as_of desc, sum(enrollments) desc, term_id"
    )
    if not published:
        raise UserError("No course risk has been published yet, so there is nothing to report. Run `ew run`.")
    if not (of_term := [row for row in published if term_id in (None, row["term_id"])]):
        terms = list(dict.fromkeys(row["term_id"] for row in published))[:12]
        raise UserError(f"Nothing has been published for term {term_id!r}. Choose from: {', '.join(terms)}.")
    nearest = min(of_term, key=lambda row: abs(row["as_of"] - (as_of or date.max)))
    if as_of and nearest["as_of"] != as_of:
        raise UserError(f"Nothing was published for that on {as_of}. The nearest night is {nearest['as_of']}.")
    return nearest["term_id"], nearest["as_of"]
