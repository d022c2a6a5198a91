"""Turns ranked students into the rows of `worklist`, `worklist_counts` and `worklist_draws`.

Spark narrows each caseload to the few who could get a place, so the driver's work grows only with the advisers.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.serving.worklist.places import EDGE, Places
from ewmodels.serving.worklist.why_now import why_now
from ewmodels.settings.worklist import WorklistSettings

type Record = dict[str, Any]
_DESCRIBED = (
    "priority",
    "student_id",
    "courses",
    "flagged_courses",
    "contact",
    "main",
    "leave_probability",
    "leave_at_risk",
)


def caseloads(ranked: DataFrame, students: DataFrame, earlier: DataFrame, size: int) -> DataFrame:
    """Return a row for each adviser and night, with its counts and a `shortlist` of the eligible students.

    `ranked` comes from `ranked_students`, and `earlier` has the stored lists of other nights in those weeks.
    """
    held = earlier.selectExpr("week", "student_id", "true as held").distinct()
    entry = "min(if(eligible, struct(as_of, -priority), null)) over (partition by week, adviser_id, student_id)"
    turn = "dense_rank() over (partition by week, adviser_id order by entry nulls last, student_id)"
    totals = (
        "count(*) as students",
        "count_if(size(flagged_courses) > 0) as flagged",
        "count_if(eligible) as eligible",
        f"collect_list(if(eligible and (turn <= {size + EDGE} or held), struct({', '.join(_DESCRIBED)}), null))"
        " as shortlist",
        "max(backfilled) as backfilled",
        "max(run_id) as run_id",
    )
    rows = (
        ranked.join(students.select("student_id", "adviser_id"), "student_id", "left")
        .join(F.broadcast(held), ["week", "student_id"], "left")
        .repartition("week", "adviser_id")
        .withColumn("entry", F.expr(entry))
        .withColumn("turn", F.expr(turn))
        .groupBy("week", "adviser_id", "as_of")
        .agg(*map(F.expr, totals))
    )
    # Arrow refuses an empty struct whose fields are declared as never empty.
    return rows.withColumn("shortlist", F.col("shortlist").cast(rows.schema.toNullable()["shortlist"].dataType))


@dataclass
class Lists:
    rows: list[Record] = field(default_factory=list)
    counts: list[Record] = field(default_factory=list)
    draws: list[Record] = field(default_factory=list)

    def add(self, caseload: Mapping[str, Any], places: Places) -> None:
        """Fill an adviser's free places on one night, and add that night's rows."""
        night = {name: caseload[name] for name in ("as_of", "adviser_id", "backfilled", "run_id")}
        in_order = sorted(caseload["shortlist"], key=lambda student: (-student["priority"], student["student_id"]))
        eligible = {student["student_id"]: student for student in in_order}
        for drawn in places.fill(night["as_of"], list(eligible)):
            student = eligible[drawn.student_id]
            self.draws.append(night | student["main"] | drawn._asdict() | {"priority": student["priority"]})
        listed = [(eligible[student], since) for student, since in places.listed_on.items() if student in eligible]
        for position, (student, since) in enumerate(listed, 1):
            self.rows.append(night | _described(student) | {"position": position, "listed_on": since})
        flagged, waiting = caseload["flagged"], caseload["eligible"] - len(listed)
        counts = {"students": caseload["students"], "flagged": flagged, "listed": len(listed), "waiting": waiting}
        self.counts.append(night | counts | {"contacted": flagged - caseload["eligible"]})


def fill_lists(nights: Iterable[Record], earlier: Iterable[Record], settings: WorklistSettings, seed: int) -> Lists:
    """Make the lists of the rows of `caseloads`, in order of date. `earlier` has the same stored lists."""
    stored: dict[tuple[date, str | None], list[tuple[str, date]]] = defaultdict(list)
    for row in sorted(earlier, key=lambda row: row["position"]):
        stored[row["as_of"], row["adviser_id"]].append((row["student_id"], row["listed_on"]))
    new = {(caseload["as_of"], caseload["adviser_id"]): caseload for caseload in nights}
    lists, weeks = Lists(), defaultdict[tuple[date, str | None], Places](lambda: Places(settings, seed))
    for night, adviser in sorted(stored.keys() | new.keys(), key=lambda key: (key[0], key[1] or "")):
        places = weeks[settings.week_of(night), adviser]
        if caseload := new.get((night, adviser)):
            lists.add(caseload, places)
        else:
            places.recall(stored[night, adviser])
    return lists


def _described(student: Record) -> Record:
    others, contact = list(student["flagged_courses"]), student["contact"] or {}
    others.remove(student["main"]["course_title"])
    return student["main"] | {
        "student_id": student["student_id"],
        "leave_probability": student["leave_probability"],
        "why_now": why_now(student),
        "other_courses": "; ".join(others) or None,
        "last_contact_at": contact.get("contacted_at"),
        "last_contact_kind": contact.get("kind"),
        "last_contact_result": contact.get("result"),
    }
