"""Forecasts a term's grades on request, and each coming term's when the night finds that its inputs have changed."""

import shlex
from dataclasses import dataclass
from datetime import date, timedelta
from typing import TYPE_CHECKING

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.results import Result
from ewmodels.academic.running import FRESH_DAYS
from ewmodels.academic.standing import registered_by
from ewmodels.academic.tables import GRADES, STUDENTS, TERMS
from ewmodels.errors import UserError
from ewmodels.grades import data as matrices
from ewmodels.grades.a2gp.transcripts import Calendar
from ewmodels.grades.matrices import CELL_ARRAYS, DAYS_TO_GRADE
from ewmodels.grades.tables import FORECAST_INPUTS, GRADE_FORECAST, GRADE_MATRICES
from ewmodels.modelling import registry
from ewmodels.progress import log, step
from ewmodels.quality.validate import with_key_copies
from ewmodels.results import Scored
from ewmodels.runs.run import Run
from ewmodels.runs.shrinkage import PartSize, guard_against_shrinking
from ewmodels.runtime.frames import materialize
from ewmodels.warehouse.declaration import all_tables
from ewmodels.warehouse.stamps import digest

if TYPE_CHECKING:
    from ewmodels.grades.a2gp.forecaster import GradeModel


@dataclass(frozen=True)
class _Inputs:
    """All that a term's forecast depends on."""

    calendar: Calendar
    term: int
    as_of: date
    matrices: DataFrame
    registrations: int
    graded_through: int | None
    """The latest ended term with grades; -1 if only an open term has some, and None if none has."""
    model_version: str | None
    checksum: str

    @property
    def term_id(self) -> str:
        return self.calendar.ids[self.term]


def forecast(run: Run, term_id: str | None, as_of: date | None, replace: bool = False) -> list[Scored]:
    """Forecast the named term. With no term, forecast each coming one whose inputs have changed."""
    if not term_id:
        if not (made := refresh(run, as_of or run.settings.today(), replace)):
            run.report("Nothing to forecast: no coming term has new registrations or grades. --term names a term.")
        return made
    calendar = matrices.read_calendar(run)
    term = matrices.find_term(calendar, term_id)
    as_of = as_of or min(run.settings.today(), calendar.first_day(term))
    version = _live_model(registry.versions(run.warehouse, "grades"), calendar, term, as_of)
    inputs = _gather(run, calendar, term, as_of, version)
    if not inputs.registrations:
        raise UserError(f"`grades` has no registration for {term_id}. Export them as rows with an empty grade.")
    if inputs.graded_through is None:
        raise UserError(f"No grade from before {term_id} is known as of {inputs.as_of}, so there is nothing to go on.")
    return [_publish(run, inputs)]


def refresh(run: Run, as_of: date, replace: bool = False) -> list[Scored]:
    """Forecast each coming term whose registrations, earlier grades, settings or model have changed.

    What stood before the newest night or forecast is what advisers saw, and stays unless `replace` is given.
    """
    if not (run.warehouse.count(GRADES) and run.warehouse.count(TERMS)):
        return []
    warehouse, calendar = run.warehouse, matrices.read_calendar(run)
    coming, state = _coming_terms(run, calendar, as_of)
    if not coming:
        return []
    seen = {(row.term_id, row.state): row.inputs_checksum for row in warehouse.read(FORECAST_INPUTS).collect()}
    published = warehouse.read(GRADE_FORECAST).where(F.col("term_id").isin([calendar.ids[term] for term in coming]))
    made = published.select("term_id", "as_of", "inputs_checksum").distinct().collect()
    models = registry.versions(warehouse, "grades")
    found, changed = {}, []
    for term in coming:
        term_id = calendar.ids[term]
        checksums = {row.as_of: row.inputs_checksum for row in made if row.term_id == term_id}
        standing = checksums.get(max((day for day in checksums if day <= as_of), default=None))
        if standing and as_of < max([*checksums, *warehouse.nights(all_tables()["course_risk"])]) and not replace:
            continue
        version = _live_model(models, calendar, term, as_of)
        key = (term_id, _checksum(run, state, version))
        found[key] = seen.get(key)
        if standing is None or found[key] != standing:
            inputs = _gather(run, calendar, term, as_of, version)
            found[key] = inputs.checksum
            if inputs.registrations and inputs.graded_through is not None and inputs.checksum != standing:
                changed.append(inputs)
    refreshed = _publish_each(run, changed)
    if found and found != seen:
        rows = (dict(zip(FORECAST_INPUTS.names, (*key, checksum), strict=True)) for key, checksum in found.items())
        warehouse.overwrite(FORECAST_INPUTS, warehouse.rows(FORECAST_INPUTS, rows))
    return refreshed


def _publish_each(run: Run, changed: list[_Inputs]) -> list[Scored]:
    """Publish the terms' forecasts. A term that is refused does not hold up the others."""
    published: list[Scored] = []
    refusals: list[UserError] = []
    # The last term's matrices hold the cells of those before it, so they are the ones to store.
    for inputs in reversed(changed):
        try:
            published.append(_publish(run, inputs, store_matrices=not published))
        except UserError as refusal:
            refusals.append(refusal)
    if refusals:
        raise refusals[-1]
    return published[::-1]


def _coming_terms(run: Run, calendar: Calendar, as_of: date) -> tuple[list[int], object]:
    """Return the coming terms that have registrations, in date order, and the state of the transcripts.

    The matrices can change only if that state does: by a commit, or as the days bring grades and term ends into view.
    Each scored night changes it too, since the running courses are inputs.
    """
    ahead = [term for term in range(len(calendar.ids)) if calendar.first_day(term) >= as_of]
    if not ahead:
        return [], None
    known = F.col("known_on") < as_of
    removed = F.coalesce(known & (F.col("result") >= int(Result.WITHDRAWN)), F.lit(False))
    by_term = matrices.read_versions(run).where(registered_by(as_of)).groupBy("term_id")
    counts = by_term.agg(F.count_if(known).alias("known"), F.count_if(~removed).alias("registered")).collect()
    registered = {row.term_id for row in counts if row.registered}
    days_since_end = np.digitize(as_of.toordinal() - calendar.end, [1, 2, DAYS_TO_GRADE + 1]).tolist()
    versions = (run.warehouse.version(GRADES), run.warehouse.version(TERMS))
    scored = run.warehouse.nights(all_tables()["course_risk"])
    running = [
        (night, scored[night]) for night in sorted(scored) if 0 <= (as_of - night).days <= FRESH_DAYS["course_risk"]
    ]
    sizes = sum(row.known for row in counts), sum(row.registered for row in counts)
    state = (*versions, sizes, days_since_end, running[-1:])
    return [term for term in ahead if calendar.ids[term] in registered], state


def _live_model(models: list[registry.ModelVersion], calendar: Calendar, term: int, as_of: date) -> str | None:
    """Return the live model version that may forecast the term, if there is one.

    A model that has learned from the term itself, or from a later day, cannot forecast it.
    """
    usable = [model for model in models if calendar.ids[term] not in model.terms]
    live = registry.live(usable, min(as_of, calendar.last_day(term) + timedelta(1)))
    return live.model_version if live else None


def _checksum(run: Run, *parts: object) -> str:
    programs = run.warehouse.version(STUDENTS) if run.settings.grades.pass_marks else None
    return digest(parts, run.settings.zone, run.settings.grades.model_dump_json(), programs)


def _gather(run: Run, calendar: Calendar, term: int, as_of: date, version: str | None) -> _Inputs:
    with step("building the grade matrices"):
        rows = matrices.matrices_for_term(run, calendar, term, as_of)
        cells = F.arrays_zip("term_ids", "results")
        registered = F.filter(
            cells, lambda cell: (cell.term_ids == calendar.ids[term]) & (cell.results < int(Result.WITHDRAWN))
        )
        graded = F.array_distinct(F.filter(cells, lambda cell: cell.results == int(Result.GRADED)).term_ids)
        content, registrations, graded_terms = rows.agg(
            F.bit_xor(F.xxhash64("student_id", *CELL_ARRAYS)),
            F.sum(F.size(registered)),
            F.array_distinct(F.flatten(F.collect_set(graded))),
        ).collect()[0]
    earlier = [n for n in map(calendar.ids.index, graded_terms) if n != term]
    through = max((n if calendar.last_day(n) < as_of else -1 for n in earlier), default=None)
    dates = (calendar.start[: term + 1].tolist(), calendar.end[: term + 1].tolist())
    checksum = _checksum(run, content, through, version, dates)
    return _Inputs(calendar, term, as_of, rows, registrations or 0, through, version, checksum)


def _publish(run: Run, inputs: _Inputs, store_matrices: bool = True) -> Scored:
    from ewmodels.grades.udf import forecast_term

    assert inputs.graded_through is not None
    as_of, term_id = inputs.as_of, inputs.term_id
    stored = sum(file.rows for file in run.warehouse.files(GRADE_FORECAST) if file.partition == (as_of, term_id))
    size = PartSize(GRADE_FORECAST.name, f"for {term_id} on {as_of}", stored, inputs.registrations)
    command = f"ew forecast --term {shlex.quote(term_id)} --as-of {as_of}"
    guard_against_shrinking(run, [size], command, "Check the registrations in `grades`.")
    matrices.check_matrices(run, inputs.matrices, as_of)
    model = _model(run, inputs)
    with step(f"forecasting {inputs.registrations:,} registrations"):
        scale = run.settings.grades
        students = inputs.matrices.withColumn("program", F.lit(None).cast("string"))
        if any(rule.program for rule in scale.pass_marks):
            programs = run.warehouse.read(STUDENTS).select("student_id", "program")
            students = inputs.matrices.join(programs, "student_id", "left")
        rows = forecast_term(students, model, inputs.calendar, inputs.term, inputs.graded_through, scale)
        marks = {"model_version": F.lit(inputs.model_version).cast("string"), "inputs_checksum": F.lit(inputs.checksum)}
        rows = materialize(matrices.stamped(run, rows.withColumns(marks), as_of))
    with step("checking and storing the forecast"):
        inside = F.col("predicted_grade").between(F.col("grade_low"), F.col("grade_high"))
        on_scale = (F.col("grade_low") >= scale.min) & (F.col("grade_high") <= scale.max)
        checked = with_key_copies(rows, GRADE_FORECAST).withColumn("grades_in_order", (inside & on_scale).cast("int"))
        run.check(checked.withColumn("flagged", F.col("at_risk").cast("int")), GRADE_FORECAST)
        methods = sorted(rows.groupBy("method").agg(F.count("*"), F.count_if("at_risk")).collect())
        if store_matrices:
            matrices.store(run, GRADE_MATRICES, inputs.matrices, as_of)
        run.warehouse.overwrite(GRADE_FORECAST, rows, (F.col("as_of") == as_of) & (F.col("term_id") == term_id))
    total, at_risk = (sum(row[column] for row in methods) for column in (1, 2))
    run.report(
        f"Forecast {total:,} registrations of {term_id} as of {as_of} with {inputs.model_version or 'the baseline'}: "
        f"{at_risk:,} at risk."
    )
    run.report("  " + ", ".join(f"{method} {count:,}" for method, count, _ in methods))
    return Scored("grades", as_of, {method: count for method, count, _ in methods}, at_risk, term_id)


def _model(run: Run, inputs: _Inputs) -> GradeModel:
    from ewmodels.grades.a2gp.baseline import Baseline
    from ewmodels.grades.train import load, refuse_pass_fail_only

    if inputs.model_version:
        if model := load(run, inputs.model_version):
            return model
        raise UserError(
            f"{inputs.model_version} was trained for another scale or pass mark than [grades] in {run.settings.file} "
            "now gives. Run `ew train grades`, or put the settings back."
        )
    log.info(
        f"No live grade model is dated before {inputs.as_of}, so the baseline forecasts. `ew train grades` makes one."
    )
    past = matrices.collect(run, inputs.matrices, inputs.calendar).transcripts.before(inputs.term)
    refuse_pass_fail_only(past)
    return Baseline.fit(past)
