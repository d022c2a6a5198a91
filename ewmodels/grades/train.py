"""Fits an A2GP candidate, and tests it on the latest finished term."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import safetensors.torch
import torch
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.running import past_scores
from ewmodels.errors import UserError
from ewmodels.grades import data as matrices
from ewmodels.grades.a2gp import training
from ewmodels.grades.a2gp.forecaster import Forecaster
from ewmodels.grades.a2gp.transcripts import Calendar, Transcripts
from ewmodels.grades.gate import gate_backtest, judge
from ewmodels.grades.matrices import prior_courses
from ewmodels.grades.tables import GRADE_MATRICES, PRIOR_COURSES
from ewmodels.modelling import registry
from ewmodels.modelling.train import GateTest, Trained
from ewmodels.progress import step
from ewmodels.runs.run import Run
from ewmodels.runtime.frames import materialize, to_pandas
from ewmodels.settings.grades import RANGE_KEYS

_SCALE = set(RANGE_KEYS)


@dataclass(frozen=True)
class TrainingData:
    matrices: DataFrame
    priors: DataFrame
    transcripts: Transcripts
    prior_courses: dict[str, list[str]]

    @property
    def term_ids(self) -> list[str]:
        return [self.transcripts.calendar.ids[term] for term in self.transcripts.finished_terms()]


class GradeCandidate:
    """A2GP, fitted once without the latest term for the gate, and once with it to be stored."""

    def __init__(self, run: Run, as_of: date, terms: Sequence[str] | None) -> None:
        self._run, self._as_of, calendar = run, as_of, matrices.read_calendar(run)
        self._data = training_data(run, calendar, as_of, terms)
        refuse_untrainable(run, self._data, as_of)
        with step("training A2GP without the latest term, then with it"):
            self._training = training.train(self._data.transcripts, self._data.prior_courses)
        self.test_terms = [calendar.ids[self._training.term]]

    def test(self, live_version: str | None) -> GateTest:
        (term_id,) = self.test_terms
        with step(f"testing it on {term_id}"):
            live = load(self._run, live_version) if live_version else None
            metrics = gate_backtest(self._training, self._data.transcripts, live).metrics(draws=100)
        return GateTest(*judge(metrics, term_id), term_id, metrics)

    def finish(self, passed: bool) -> Trained:
        run, data, transcripts = self._run, self._data, self._data.transcripts
        matrices.store(run, GRADE_MATRICES, data.matrices, self._as_of)
        matrices.store(run, PRIOR_COURSES, data.priors, self._as_of)
        run.report(f"Learned from {transcripts.finished.sum():,} results of {transcripts.students:,} students.")
        for term in transcripts.finished_terms():
            failed = transcripts.failed[transcripts.finished & (transcripts.term == term)]
            run.report(f"  {transcripts.calendar.ids[term]}: {len(failed):,} results, {failed.mean():.1%} failed")
        run.report(str(self._training.forecaster.blend))
        facts, tensors = self._training.forecaster.state()
        config = {"scale": run.settings.grades.model_dump(include=_SCALE), **facts}
        ((known_through,),) = data.matrices.agg(F.max("known_through")).collect()
        return Trained(config, safetensors.torch.save(tensors), known_through, data.term_ids)


def training_data(run: Run, calendar: Calendar, as_of: date, terms: Sequence[str] | None) -> TrainingData:
    """Return the validated matrices of the named terms, or of all that had finished by `as_of`."""
    torch.set_num_threads(1)  # The products are too small for more to help.
    # Undated grades become known on the day after their term ends, and count from the day after that.
    finished = [term_id for term_id, end in zip(calendar.ids, calendar.end, strict=True) if end + 1 < as_of.toordinal()]
    for term_id in terms or ():
        last_day = calendar.last_day(matrices.find_term(calendar, term_id))
        if term_id not in finished:
            raise UserError(f"The grades of {term_id}, which ends on {last_day}, are not known as of {as_of}.")
    with step(f"building and checking the grade matrices as of {as_of}"):
        rows = matrices.build_matrices(run, calendar, as_of, terms or finished, past_scores(run))
        matrices.check_matrices(run, rows, as_of)
    with step("choosing each course's prior courses"):
        priors = materialize(prior_courses(rows))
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
    refuse_pass_fail_only(data.transcripts)


def refuse_pass_fail_only(transcripts: Transcripts) -> None:
    """Refuse transcripts in which only the failures have a value, since every forecast would then be a failure."""
    passed = transcripts.finished & ~transcripts.failed
    if passed.any() and not (passed & transcripts.graded).any():
        raise UserError(
            "Every pass in `grades` is a code with no number, so there is no grade to forecast. "
            "Give the passing grades a number in grades.letters."
        )


def load(run: Run, model_version: str) -> Forecaster | None:
    """Load a stored model. Return None if it was trained for another scale or pass mark than the settings now give."""
    config, weights = registry.load(run.warehouse, model_version)
    if config["scale"] != run.settings.grades.model_dump(include=_SCALE):
        return None
    return Forecaster.from_state(config, safetensors.torch.load(weights))
