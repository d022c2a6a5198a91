"""Takes term snapshots."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.records import AcademicRecords
from ewmodels.academic.roster import course_calendar, current_enrollments, nightly_cuts
from ewmodels.academic.tables import COURSES, ENROLLMENTS, GRADES, STUDENTS, TERMS
from ewmodels.errors import UserError
from ewmodels.risk.tables import COURSE_RISK
from ewmodels.runs.run import Run
from ewmodels.runtime.frames import materialize
from ewmodels.serving.outlook_tables import STUDENT_OUTLOOK
from ewmodels.serving.publish.dimensions import dim_course
from ewmodels.serving.snapshot_tables import FROM_THE_OUTLOOK, SNAPSHOT_REGISTER, TERM_SNAPSHOTS
from ewmodels.serving.snapshots import rows as term_snapshot
from ewmodels.serving.snapshots.checksum import checksum
from ewmodels.serving.standing_forecasts import StandingForecasts
from ewmodels.serving.tables import STUDENT_RISK
from ewmodels.warehouse.store import conform

NAME_LENGTH = 64


class NothingPublished(UserError):
    pass


def create(run: Run, name: str, term_id: str, as_of: date) -> None:
    warehouse = run.warehouse
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", name) or len(name) > NAME_LENGTH:
        raise UserError(f"A snapshot's name has up to {NAME_LENGTH} letters, digits, `.`, `_` or `-`, as in fall-2025.")
    if name.lower() in _taken(run):
        raise UserError(f"There is already a snapshot named {name}, and a name is never reused. Choose another.")
    if term_id not in (terms := _terms(run)):
        raise UserError(f"There is no term {term_id!r}. The latest are: {', '.join(list(terms)[-12:])}.")
    if as_of > run.settings.today():
        raise UserError(f"{as_of} has not begun, so nothing has been published on it.")

    rows, roster, key = _published(run, term_id, as_of)
    that_night = warehouse.read(STUDENT_RISK).where(F.col("as_of") == as_of)
    rows = term_snapshot.with_student(rows, that_night, warehouse.read(STUDENTS))
    outlook = warehouse.read(STUDENT_OUTLOOK).where(F.col("as_of") == as_of)
    rows = rows.join(outlook.select("student_id", *(column.name for column in FROM_THE_OUTLOOK)), "student_id", "left")
    marks = {"snapshot": F.lit(name), "as_of": F.lit(as_of), "term_id": F.lit(term_id)}
    rows = materialize(conform(rows.withColumns(marks), TERM_SNAPSHOTS))
    tie = term_snapshot.compare_with_roster(rows, roster, key)
    copied = rows.toArrow()
    total = checksum(copied, TERM_SNAPSHOTS.key)
    entry = tie | {
        "snapshot": name,
        "term_id": term_id,
        "as_of": as_of,
        "created_at": datetime.now(UTC),
        "model_versions": _models(copied),
        "backfilled": True in copied["backfilled"].unique().to_pylist(),
        "row_count": len(copied),
        "checksum": total,
        "original_checksum": total,
        "erased_rows": 0,
        "run_id": run.id,
    }
    # Overwriting clears what an interrupted attempt left under the name.
    warehouse.overwrite(TERM_SNAPSHOTS, rows, F.col("snapshot") == name)
    warehouse.append(SNAPSHOT_REGISTER, warehouse.rows(SNAPSHOT_REGISTER, [entry]))
    run.report(
        f"Snapshot {name}: {len(copied):,} rows of {term_id} as of {as_of}; the roster has {tie['roster_count']:,}. "
        f"Models: {', '.join(entry['model_versions'])}. Checksum {total}."  # type: ignore[arg-type]
    )
    if tie["not_on_roster"] or tie["not_published"]:
        run.warn(
            f"Since that was published, the roster for {as_of} has lost {tie['not_on_roster']:,} of these "
            f"rows and gained {tie['not_published']:,} others. The snapshot holds what was published."
        )


def census(run: Run, as_of: date) -> list[str]:
    """Take `census-TERM` for each running term whose census date has come, unless it has been taken."""
    settings, taken, terms, missed = run.settings.snapshots, _taken(run), _terms(run), []
    if unknown := sorted(settings.census_dates.keys() - terms.keys()):
        run.warn(f"`snapshots.census_dates` names terms that no source has given: {', '.join(unknown)}.")
    due, made = 0, []
    for term_id, (start, end) in terms.items():
        name = re.sub(r"[^A-Za-z0-9._-]+", "-", f"census-{term_id}")[:NAME_LENGTH]
        day = settings.census_dates.get(term_id) or min(start + timedelta(settings.census_day), end)
        if name.lower() in taken or not day <= as_of <= max(end, day):
            continue
        due += 1
        try:
            create(run, name, term_id, day)
            made.append(name)
        except NothingPublished as error:
            # A site that began after the census would otherwise fail every day until the term's end.
            if day == as_of or any(start <= night < day for night in run.warehouse.nights(COURSE_RISK)):
                missed.append(str(error))
            else:
                run.report(f"No census snapshot of {term_id}. {error}")
    if missed:
        raise UserError(" ".join(missed))
    if not due:
        run.report(f"No census snapshot is due on {as_of}.")
    return made


def _published(run: Run, term_id: str, as_of: date) -> tuple[DataFrame, DataFrame, list[str]]:
    """Return the rows, the roster that they should match, and the key of both."""
    warehouse, in_term = run.warehouse, F.col("term_id") == term_id
    read, published, forecasts = warehouse.read, warehouse.nights(COURSE_RISK), StandingForecasts(warehouse)
    made = forecasts.standing(as_of).get(term_id)
    forecast = forecasts.rows([made] if made else [])
    scores = read(COURSE_RISK).where((F.col("as_of") == as_of) & in_term)
    courses = dim_course(read(COURSES), read(TERMS))
    cuts = nightly_cuts(course_calendar(read(COURSES).where(in_term), read(TERMS)), [as_of])
    roster = current_enrollments(AcademicRecords(run, [term_id]).enrollments, cuts, run.settings.zone)
    if as_of in published and not scores.isEmpty():
        if warehouse.nights(STUDENT_RISK).get(as_of) != published[as_of]:
            raise UserError(f"The night of {as_of} has been scored and not published. Run `ew publish` first.")
        rows = term_snapshot.enrollment_rows(scores, forecast, read(ENROLLMENTS), courses)
        return rows, roster, term_snapshot.ENROLLMENT
    running = not roster.isEmpty()
    if made and not running and as_of <= _terms(run)[term_id][1]:
        registered = read(GRADES).where(in_term).select(term_snapshot.REGISTRATION).distinct()
        return term_snapshot.registration_rows(forecast, courses), registered, term_snapshot.REGISTRATION
    nights = [row.as_of for row in read(COURSE_RISK).where(in_term).select("as_of").distinct().collect()]
    nearest = sorted(sorted(nights, key=lambda night: abs(night - as_of))[:2])
    raise NothingPublished(
        f"Nothing was published for {term_id} on {as_of}."
        + (f" Its nearest published nights: {', '.join(map(str, nearest))}." if nearest else "")
        + (f" `ew run --as-of {as_of}` fills that night." if running else "")
    )


def _models(rows: pa.Table) -> list[str]:
    risk = rows.group_by(["model_version", "method"]).aggregate([]).to_pylist()
    grades = rows.group_by(["forecast_model_version", "forecast_method"]).aggregate([]).to_pylist()
    found = {row["model_version"] for row in risk} | {"rule" for row in risk if row["method"] == "rule"}
    found |= {row["forecast_model_version"] or "baseline" for row in grades if row["forecast_method"]}
    return sorted(filter(None, found))


def register(run: Run) -> list[dict[str, Any]]:
    return run.warehouse.read(SNAPSHOT_REGISTER).toArrow().to_pylist() if run.warehouse.count(SNAPSHOT_REGISTER) else []


def _taken(run: Run) -> set[str]:
    """Return the snapshot names in use, in lower case, since some file systems ignore case."""
    return {entry["snapshot"].lower() for entry in register(run)}


def _terms(run: Run) -> dict[str, tuple[date, date]]:
    rows = sorted(run.warehouse.read(TERMS).select("start_date", "end_date", "term_id").collect())
    return {row.term_id: (row.start_date, row.end_date) for row in rows}
