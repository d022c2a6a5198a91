"""Trains a grade model, tests it on the latest finished term, and puts it live if it passes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import safetensors.torch
import torch
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.errors import UserError
from ewmodels.evaluation.grade_gate import gate_backtest, judge
from ewmodels.features.grade_matrices import prior_courses
from ewmodels.models.a2gp import training
from ewmodels.models.a2gp.forecaster import Forecaster
from ewmodels.models.a2gp.transcripts import Calendar, Transcripts
from ewmodels.progress import step
from ewmodels.runtime.session import hold, to_pandas
from ewmodels.stages import grade_matrices as matrices
from ewmodels.stages.metrics import store_metrics
from ewmodels.stages.run import Run
from ewmodels.warehouse import model_store
from ewmodels.warehouse.tables.grades import GRADE_MATRICES, PRIOR_COURSES

KIND = "grades"
_SCALE = {"min", "max", "pass_mark", "lower_is_better"}
_IMPLAUSIBLE_FAIL_RATE = 0.8


@dataclass(frozen=True)
class TrainingData:
    matrices: DataFrame
    priors: DataFrame
    transcripts: Transcripts
    prior_courses: dict[str, list[str]]

    @property
    def term_ids(self) -> list[str]:
        return [self.transcripts.calendar.ids[term] for term in self.transcripts.finished_terms()]


def train(run: Run, as_of: date, terms: Sequence[str] | None) -> None:
    calendar = matrices.read_calendar(run)
    data = training_data(run, calendar, as_of, terms)
    refuse_untrainable(run, data, as_of)
    transcripts = data.transcripts
    with step("trained A2GP without the latest term, then with it"):
        trained = training.train(transcripts, data.prior_courses)

    term_id = calendar.ids[trained.term]
    with step(f"tested it on {term_id}"):
        live = model_store.live(model_store.versions(run.warehouse, KIND))
        rival = load(run, live.model_version) if live and term_id not in live.terms else None
        backtest = gate_backtest(trained, transcripts, rival)
        metrics = backtest.metrics(draws=100)
        passed, note = judge(metrics, term_id)

    facts, tensors = trained.forecaster.state()
    matrices.store(run, GRADE_MATRICES, data.matrices, as_of)
    matrices.store(run, PRIOR_COURSES, data.priors, as_of)
    version = model_store.save(
        run.warehouse,
        kind=KIND,
        config={"scale": run.settings.grades.model_dump(include=_SCALE), **facts},
        weights=safetensors.torch.save(tensors),
        outcomes_through=data.matrices.agg(F.max("known_through")).collect()[0][0],
        terms=data.term_ids,
        promote=passed,
        note=note,
        run_id=run.id,
        as_of=as_of,
    )
    store_metrics(run, metrics, kind=KIND, evaluation="gate", term_id=term_id, model_version=version.model_version)
    run.report(f"Learned from {transcripts.finished.sum():,} results of {transcripts.students:,} students.")
    for term in transcripts.finished_terms():
        failed = transcripts.failed[transcripts.finished & (transcripts.term == term)]
        run.report(f"  {calendar.ids[term]}: {len(failed):,} results, {failed.mean():.1%} failed")
    run.report(note)
    run.report(version.standing)


def training_data(run: Run, calendar: Calendar, as_of: date, terms: Sequence[str] | None) -> TrainingData:
    """The validated matrices of the named terms, or of all that had finished by `as_of`."""
    torch.set_num_threads(1)  # The products are too small for more to help.
    # Undated grades become known on the day after their term ends, and count from the day after that.
    finished = [term_id for term_id, end in zip(calendar.ids, calendar.end, strict=True) if end + 1 < as_of.toordinal()]
    for term_id in terms or ():
        last_day = calendar.last_day(matrices.find_term(calendar, term_id))
        if term_id not in finished:
            raise UserError(f"The grades of {term_id}, which ends on {last_day}, are not known as of {as_of}.")
    with step(f"built and checked the grade matrices as of {as_of}"):
        rows = matrices.build_matrices(run, calendar, as_of, terms or finished)
        matrices.check_matrices(run, rows, as_of)
    with step("chose each course's prior courses"):
        priors = hold(prior_courses(rows))
        run.check(matrices.stamped(run, priors, as_of), PRIOR_COURSES)
        ranked = to_pandas(priors).sort_values("rank").groupby("course_code")["prior_course_code"].agg(list)
    return TrainingData(rows, priors, matrices.collect(run, rows, calendar).transcripts, ranked.to_dict())


def refuse_untrainable(run: Run, data: TrainingData, as_of: date) -> None:
    if not training.can_train(data.transcripts):
        raise UserError(
            f"Training needs two finished terms with grades, the later with {training.FEWEST_STUDENTS} students or "
            f"more. As of {as_of} it has: {', '.join(data.term_ids) or 'none'}. Add earlier transcripts to `grades`; "
            "meanwhile `ew forecast` uses the baseline."
        )
    refuse_wrong_scale(run, data.transcripts)


def refuse_wrong_scale(run: Run, transcripts: Transcripts) -> None:
    scale, rate = run.settings.grades, transcripts.failed[transcripts.graded].mean()
    if rate > _IMPLAUSIBLE_FAIL_RATE:
        raise UserError(
            f"{rate:.0%} of the grades would be failures with a pass mark of {scale.pass_mark:g} on {scale.min:g} to "
            f"{scale.max:g}. Correct grades.max and grades.pass_mark in {run.settings.file}."
        )


def load(run: Run, model_version: str) -> Forecaster | None:
    """None if it was trained for another scale or pass mark than the settings now give."""
    config, weights = model_store.load(run.warehouse, model_version)
    if config["scale"] != run.settings.grades.model_dump(include=_SCALE):
        return None
    return Forecaster.from_state(config, safetensors.torch.load(weights))
