"""Tells one student's story on one screen: this week, their courses now, and next term."""

from collections.abc import Iterator

from ewmodels.serving.reports.explanation import Record
from ewmodels.serving.reports.score_details import bars, indented, score_details
from ewmodels.text import percent, printable, table

NIGHTS_DRAWN = 21


def story(found: Record, details: bool, every_input: bool) -> str:
    """Format the result of `gather_explanation`. `details` adds how each course's score came about."""
    parts = ["\n".join(map(printable, _opening(found)))]
    if found["courses"]:
        parts.append("Now\n" + "\n".join(printable(line) for course in found["courses"] for line in _course(course)))
    if ahead := [*map(printable, _outlook(found["outlook"])), *_forecasts(found["forecasts"])]:
        parts.append("Next term\n" + indented("\n".join(ahead)))
    parts += [score_details(course, every_input) for course in found["courses"] if details]
    rows = (*found["courses"], *found["forecasts"], found["outlook"] or {})
    models = sorted({name for row in rows if (name := row.get("model_version") or row.get("method"))})
    closing = "The reasons say what moved a score. They do not say why a student is struggling."
    return "\n\n".join([*parts, f"Scored by {', '.join(models)}. " * bool(models) + closing])


def _opening(found: Record) -> Iterator[str]:
    courses, summary = found["courses"], found["summary"] or {}
    yield f"{found['student_id']}, as published for {found['as_of']}" + " (a simulated student)" * found["simulated"]
    if any(course["backfilled"] for course in courses):
        yield "This night was backfilled: no adviser saw it at the time."
    flagged = sum(course["at_risk"] for course in courses)
    since = f", and on every published night since {summary['flagged_since']}" if summary.get("flagged_since") else ""
    yield f"Flagged in {flagged} of {len(courses)} current courses{since}." if courses else "No current course."
    adviser = f"adviser {summary['adviser_id']}" if summary.get("adviser_id") else None
    if place := found["worklist"]:
        yield f"Number {place['position']} on the list of {adviser or 'students with no adviser'}. {place['why_now']}"
    elif adviser:
        yield f"Not on this week's list of {adviser}."
    for contact in found["contacts"]:
        about = filter(None, (f"{contact['contacted_at']:%Y-%m-%d}", contact["kind"], contact["result"]))
        yield f"Contact on {', '.join(about)}."


def _course(row: Record) -> Iterator[str]:
    """Yield a course's lines. One that is not flagged gets only its first reason."""
    name = row["title"] or row["course_id"]
    if row["risk"] is None:
        yield f"  {name}: {'FLAGGED, though not' if row['at_risk'] else 'not'} scored: {row['method']}."
    else:
        change = "" if row["risk_change_7d"] is None else f" ({row['risk_change_7d'] * 100:+.0f} in 7 days)"
        meaning = "on a scale that only orders students" if row["calibrated"] is False else "risk of failing or leaving"
        flag, path = "FLAGGED" if row["at_risk"] else "not flagged", bars(row["path"][-NIGHTS_DRAWN:])
        yield f"  {name}: {flag}, {percent(row['risk'])} {meaning}{change}  {path}"
    reasons = [row[f"reason_{n}"] for n in ((1, 2, 3) if row["at_risk"] else (1,))]
    yield from (f"    - {reason}" for reason in reasons if reason)
    notes = {"Last 7 days": row["what_changed"], "To come": row["still_to_come"]} if row["at_risk"] else {}
    yield from (f"    {label}: {note}" for label, note in notes.items() if note)


def _outlook(row: Record | None) -> Iterator[str]:
    if not row:
        return
    if row["leave_probability"] is not None:
        yield f"{'FLAGGED: ' * row['leave_at_risk']}{percent(row['leave_probability'])} chance of not returning."
        yield from (f"  - {reason}" for n in (1, 2, 3) if (reason := row[f"leave_reason_{n}"]))
    term = row["next_term_id"] or "the next term"
    said = [
        {True: f"Registered for {term}.", False: f"NOT registered for {term}.", None: ""}[row["registered_next_term"]]
    ]
    if row["expected_credits"] is not None:
        credits = f"{row['expected_credits']:.1f} of {row['registered_credits']:g}"
        said.append(f"Expected to pass {credits} credits ({row['credits_low']:g} to {row['credits_high']:g}).")
    if row["expected_gpa"] is not None:
        said.append(f"Expected mean grade {row['expected_gpa']:.3g} ({row['gpa_low']:.3g} to {row['gpa_high']:.3g}).")
    yield from filter(None, [" ".join(said).strip()])


def _forecasts(forecasts: list[Record]) -> list[str]:
    rows = [
        (
            row["term_id"],
            row["course_code"],
            f"{row['predicted_grade']:.3g} ({row['grade_low']:.3g} to {row['grade_high']:.3g})",
            f"{row['fail_probability']:4.0%}",
            "" if row["dfw_probability"] is None else f"{row['dfw_probability']:4.0%}",
            "flagged" * row["at_risk"],
            row["prior_course_1"],
            row["as_of"],
        )
        for row in forecasts
    ]
    head = ["term", "course", "grade (80% interval)", "fail", "DFW", "flag", "moved most by", "forecast on"]
    return [table(head, rows)] if rows else []
