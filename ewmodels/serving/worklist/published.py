"""Looks up the published lists, with no Spark."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import pyarrow as pa

from ewmodels.errors import UserError
from ewmodels.text import counted, percent, printable
from ewmodels.warehouse.reader import Reader

_ADVISER = "where as_of = $1 and ($2::text is null or adviser_id = $2)"


@dataclass(frozen=True)
class PublishedLists:
    as_of: date | None
    """The night. It is None if the latest was asked for, and no course is running."""
    counts: list[dict[str, Any]]
    """The night's rows of `worklist_counts`."""
    rows: pa.Table

    def __str__(self) -> str:
        by_adviser: dict[str | None, list[dict[str, Any]]] = {count["adviser_id"]: [] for count in self.counts}
        for row in self.rows.to_pylist():
            by_adviser[row["adviser_id"]].append(row)
        lists = ["\n\n".join([_heading(count), *map(_entry, by_adviser[count["adviser_id"]])]) for count in self.counts]
        return "\n\n\n".join(lists) or "No course is running, so nobody is listed."


def published_lists(reader: Reader, as_of: date | None, adviser: str | None) -> PublishedLists:
    """Return one night's lists, by default the latest, for one adviser or for all."""
    nights = [row["as_of"] for row in reader.records("select distinct as_of from worklist_counts")]
    is_running = bool(reader.records("select as_of from course_risk_current limit 1"))
    if not nights and (as_of or is_running or not reader.records("from dim_term limit 1")):
        raise UserError("No list has been published yet. Run `ew run`, or `ew publish` if nights are already scored.")
    night = as_of or (max(nights) if is_running else None)
    if night and night not in nights:
        nearest = min(nights, key=lambda other: abs(other - night))
        raise UserError(f"No list was published on {night}. The nearest night is {nearest}.")
    counts = reader.records(f"from worklist_counts {_ADVISER} order by adviser_id nulls last", [night, adviser])
    if adviser and night and not counts:
        raise UserError(f"That adviser has no current student on {night}. Check the id against `adviser_id`.")
    rows = reader.query(f"from worklist {_ADVISER} order by adviser_id nulls last, position", [night, adviser])
    return PublishedLists(night, counts, rows)


def _heading(count: dict[str, Any]) -> str:
    whose = f"Adviser {printable(count['adviser_id'])}" if count["adviser_id"] else "Students with no adviser"
    title = f"{whose}, {count['as_of']:%A} {count['as_of']}: {counted(count['listed'], 'student')} to contact"
    return (
        f"{title}\n{'=' * len(title)}\nOf {counted(count['students'], 'student')}, {count['flagged']:,} flagged: "
        f"{count['listed']:,} listed, {count['contacted']:,} already contacted and {count['waiting']:,} waiting."
    )


def _entry(row: dict[str, Any]) -> str:
    risk = f", risk {percent(row['risk'])}" if row["calibrated"] and row["risk"] is not None else ""
    contact = row["last_contact_at"] and ", ".join(
        filter(None, [f"{row['last_contact_at']:%Y-%m-%d}", row["last_contact_kind"], row["last_contact_result"]])
    )
    lines = [
        ("Why now", row["why_now"]),
        *(("Reasons" * (n == 1), row[f"reason_{n}"]) for n in (1, 2, 3)),
        ("Last 7 days", row["what_changed"]),
        ("To come", row["still_to_come"]),
        ("Also flagged", row["other_courses"]),
        ("Last contact", contact),
    ]
    opening = f"{row['position']:2}. {printable(row['student_id'])} in {printable(row['course_title'])}{risk}"
    return "\n".join([opening, *(f"    {label:13}{printable(text)}" for label, text in lines if text)])
