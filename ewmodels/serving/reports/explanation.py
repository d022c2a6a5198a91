"""Explains one student's scores on one night, from the published rows alone. Nothing is scored again."""

import json
from datetime import date
from typing import Any

from ewmodels.errors import UserError
from ewmodels.ingest.current_ids import under_current_ids_sql
from ewmodels.risk.inputs import FACTORS, INPUTS
from ewmodels.risk.stored_model import STARTER
from ewmodels.text import printable, table
from ewmodels.warehouse.reader import Reader

type Record = dict[str, Any]
PATH_ROWS = 16
_BARS = "▁▂▃▄▅▆▇█"


def _own(table: str, by_course: bool = True) -> str:
    """Return SQL for the rows of student $1, under any id that they have had. $2 lists those ids."""
    rows = under_current_ids_sql(f"(from {table} where student_id in (select unnest($2)))", by_course)
    return f"(from {rows} where student_id = $1)"


_IDS = "select distinct former_id, student_id from former_ids where $1 in (former_id, student_id)"
_NIGHTS = f"""
select as_of from {_own("course_risk")} union select as_of from {_own("student_risk", by_course=False)}
union select as_of from grade_forecast where student_id = $1
"""
_SUMMARY = f"from {_own('student_risk', by_course=False)} where as_of = $3"
_PLACE = f"from {_own('worklist')} where as_of = $3"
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
        "contacts": reader.records(_CONTACTS, [*student, night]),
        "courses": courses,
        "forecasts": reader.records(_FORECASTS, [student_id, night]),
    }


def explanation_text(found: Record, every_input: bool) -> str:
    """Format the result of `gather_explanation` as text."""
    courses, summary = found["courses"], found["summary"] or {}
    flagged = sum(course["at_risk"] for course in courses)
    opening = f"Flagged in {flagged} of {len(courses)} current courses" if courses else "No current course"
    if flagged and summary.get("flagged_since"):
        opening += f", and on every published night since {summary['flagged_since']}"
    lines = [f"{found['student_id']}, as published for {found['as_of']}", f"{opening}."]
    adviser = f"adviser {summary['adviser_id']}" if summary.get("adviser_id") else None
    if place := found["worklist"]:
        lines.append(f"Number {place['position']} on the list of {adviser or 'students with no adviser'}.")
        lines.append(place["why_now"])
    elif adviser:
        lines.append(f"Not on this week's list of {adviser}.")
    for contact in found["contacts"]:
        details = filter(None, (contact[name] for name in ("kind", "result")))
        lines.append(f"Contact on {', '.join([f'{contact["contacted_at"]:%Y-%m-%d}', *details])}.")
    parts = ["\n".join(map(printable, lines))]
    parts += [_course(course, every_input) for course in courses]
    if found["forecasts"]:
        parts.append(_forecasts(found["forecasts"]))
    return "\n\n".join([*parts, "The reasons say what moved a score. They do not say why a student is struggling."])


def _course(row: Record, every_input: bool) -> str:
    name = printable(f"{row['course_id']}  {row['title'] or ''}").strip()
    lines = [name, "=" * min(len(name), 100)]
    if row["risk"] is None:
        lines.append(f"{'FLAGGED, though not' if row['at_risk'] else 'Not'} scored: {row['method']}.")
    else:
        change = row["risk_change_7d"]
        meaning = (
            "on a scale that only orders students" if row["calibrated"] is False else "risk of failing or withdrawing"
        )
        lines.append(
            f"{'FLAGGED' if row['at_risk'] else 'Not flagged'}: {row['risk']:.0%} {meaning}"
            + (f" ({change * 100:+.0f} in 7 days)." if change is not None else ".")
            + (f" Flags began at {row['flag_threshold']:.0%} that night." if row["flag_threshold"] else "")
        )
        if row["at_risk"] and row["risk"] < (row["flag_threshold"] or 0):
            lines.append("Under that line, a flag is one held from the last seven nights, or marks a long silence.")
    if row["backfilled"]:
        lines.append("This night was backfilled: no adviser saw it at the time.")
    lines += [f"  {n}. {printable(row[f'reason_{n}'])}" for n in (1, 2, 3) if row[f"reason_{n}"]]
    notes = {"Last 7 days": row["what_changed"], "To come": row["still_to_come"]}
    lines += [f"  {label}: {printable(note)}" for label, note in notes.items() if note]
    sections = ["\n".join(lines)]
    if row["risk"] is not None:
        sections.append("How the risk adds up, in points\n" + _indented(_sum(row)))
    sections += [_path(row["path"]), "Inputs\n" + _indented(_inputs(row, every_input)), _model(row)]
    return "\n\n".join(sections)


def _sum(row: Record) -> str:
    parts = sorted(((row[f"contribution_{factor}"] or 0, factor) for factor in FACTORS), reverse=True)
    steps = [(f"{x * 100:+5.1f}", factor.replace("_", " "), row["factors"].get(factor)) for x, factor in parts]
    base, total = (f"{(row[name] or 0) * 100:5.1f}" for name in ("base_risk", "risk"))
    return table(["points", "from", "what was seen"], [(base, "typical classmate", ""), *steps, (total, "risk", "")])


def _path(path: list[Record]) -> str:
    bars = "".join("·" if n["risk"] is None else _BARS[min(int(n["risk"] * 8), 7)] for n in path)
    state = [(night["at_risk"], night["scored_by"]) for night in path]
    turns = [n for n in range(len(path)) if n in (0, len(path) - 1) or state[n] != state[n - 1]]
    # Every turn of the flag or the model is shown, and as many other nights as there is room for.
    stride = -(-len(path) // max(PATH_ROWS - len(turns), 1))
    rows = [
        (
            night["as_of"],
            "" if night["risk"] is None else f"{night['risk']:4.0%}",
            "flagged" * night["at_risk"],
            night["scored_by"] + " (backfilled)" * night["backfilled"],
        )
        for n, night in enumerate(path)
        if n in turns or n % stride == 0
    ]
    heading = f"Path over {len(path)} published night{'s' * (len(path) > 1)}  {bars}"
    return f"{heading}\n{_indented(table(['night', 'risk', 'flag', 'scored by'], rows))}"


def _inputs(row: Record, every_input: bool) -> str:
    shown = [item for item in INPUTS if item.name in row and (every_input or row.get(f"norm_{item.name}") is not None)]
    rows = [
        (i.name, "unknown" if row[i.name] is None else row[i.name], row.get(f"norm_{i.name}"), i.description)
        for i in shown
    ]
    for signal in json.loads(row["signals"] or "[]"):
        rows.append((signal["name"], signal.get("value", "unknown"), signal.get("norm"), "A signal of this site."))
    return table(["input", "student", "class median", "meaning"], rows)


def _model(row: Record) -> str:
    line = f"Method {row['method']}"
    if row["model_version"]:
        line += f", model {row['model_version']}"
    if model := row["model"]:
        line += (
            f", trained on {model['trained_at']:%Y-%m-%d} from {printable(', '.join(model['terms']))} "
            f"(outcomes through {model['outcomes_through']})"
        )
    elif (row["model_version"] or "").startswith(STARTER):
        line += ", which was trained on the Open University's data (OULAD, CC BY 4.0) and not on this site's"
    return f"{line}. Run {row['run_id']}."


def _forecasts(forecasts: list[Record]) -> str:
    rows = [
        (
            row["term_id"],
            row["course_code"],
            f"{row['predicted_grade']:.3g} ({row['grade_low']:.3g} to {row['grade_high']:.3g})",
            f"{row['fail_probability']:4.0%}",
            "flagged" * row["at_risk"],
            row["prior_course_1"],
            f"{row['model_version'] or row['method']}, {row['as_of']}",
        )
        for row in forecasts
    ]
    head = ["term", "course", "grade (80% interval)", "fail", "flag", "moved most by", "forecast by"]
    return "Coming terms\n============\n" + _indented(table(head, rows))


def _indented(text: str) -> str:
    return "\n".join(f"  {line}" for line in text.splitlines())
