"""Fits a persistence candidate, and tests it on the latest term whose leavers are known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from ewmodels.academic.terms import Passage
from ewmodels.errors import UserError
from ewmodels.modelling import registry
from ewmodels.modelling.calibration import platt
from ewmodels.modelling.gate import Gate
from ewmodels.modelling.harness import Backtest
from ewmodels.modelling.train import GateTest, Trained
from ewmodels.persistence.data import PersistenceData, refuse_without_graduates
from ewmodels.persistence.model import PersistenceModel
from ewmodels.progress import step
from ewmodels.runs.run import Run
from ewmodels.settings.grades import RANGE_KEYS
from ewmodels.settings.site import Settings

MOST_TERMS = 20
FEWEST_OF_A_KIND = 20
"""The fewest students who left, and who stayed, that training accepts."""
MOST_LEAVING = 0.7
NOISE = 0.005
BY_GRADES = "Grades alone"


@dataclass(frozen=True)
class Trial:
    """A model that was fitted without some rows, and was then calibrated on them."""

    model: PersistenceModel
    held_out: pd.DataFrame
    tested_on: str


class PersistenceCandidate:
    def __init__(self, run: Run, as_of: date, terms: Sequence[str] | None) -> None:
        refuse_without_graduates(run)
        self._run, self._data = run, PersistenceData(run, as_of)
        self._chosen = known_passages(self._data, terms, as_of)
        with step("building and checking each student's inputs"):
            self._rows = learnable(self._data.examples(self._chosen))
        with step("fitting a candidate"):
            self._trial = fit_trial(self._rows, run.settings)
        self.test_terms = set(self._trial.held_out["own_term"])

    def test(self, live_version: str | None) -> GateTest:
        rows, signals = self._trial.held_out, self._run.settings.risk.signals
        models = {"candidate": self._trial.model, "live model": load(self._run, live_version) if live_version else None}
        forecasts = {name: model.forecast(model.inputs(rows, signals)) for name, model in models.items() if model}
        metrics = Backtest(rows, forecasts | {BY_GRADES: by_grades(rows)}).metrics("stage", draws=0)
        auc = metrics[metrics["metric"] == "auc"].groupby("contender", sort=False)["value"].mean()
        gate, tested_on = Gate(auc["candidate"], auc[BY_GRADES], auc.get("live model"), NOISE), self._trial.tested_on
        figures = ", ".join(f"{str(name).lower()} {value:.3f}" for name, value in auc.items())
        note = f"{'Passed' if gate.passed else 'Failed'} the gate on {tested_on}. AUC: {figures}."
        note = note if gate.decidable else f"Too few students left in {tested_on} to test the candidate."
        return GateTest(gate, note, self._chosen[-1].term.id, metrics)

    def finish(self, passed: bool) -> Trained:
        run, ended = self._run, self._rows.drop_duplicates(["student", "own_term"], keep="last")
        with step("fitting again with every term"):
            config, weights = refit(self._trial, self._rows, run.settings).dump()
        run.report(f"Learned from {len(ended):,} students' terms, after which {ended['failed'].mean():.1%} left.")
        config |= {"scale": run.settings.grades.model_dump(include=set(RANGE_KEYS))}
        through = max(map(self._data.known_on, self._chosen))
        return Trained(config, weights, through, [one.term.id for one in self._chosen])


def known_passages(data: PersistenceData, named: Sequence[str] | None, by: date) -> list[Passage]:
    """Return the named terms, or else the latest whose leavers were known before `by`, oldest first."""
    known = {name: one for name, one in data.passages.items() if data.known_on(one) < by}
    if unknown := [name for name in named or () if name not in known]:
        raise UserError(
            f"As of {by} it is not known who left after {unknown[0]!r}, or that is no regular term. "
            f"It is known for: {', '.join(list(known)[-12:]) or 'none'}."
        )
    if not known:
        raise UserError(
            f"As of {by} no regular term has been followed by another that has registrations and is past its add/drop "
            "days, so it is not known who left. Add earlier transcripts to `grades`."
        )
    return [one for name, one in known.items() if name in named] if named else list(known.values())[-MOST_TERMS:]


def learnable(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows, or refuse them if they have too few leavers, or a term after which nearly everyone left."""
    for term, share in rows.groupby("own_term")["failed"].mean().items():
        if share > MOST_LEAVING:
            raise UserError(
                f"{share:.0%} of the students of {term} seem to have left. Check that `grades` has the next term's "
                "rows, and set `terms.optional` for any term that students may skip. --terms can leave this one out."
            )
    if _fewest(rows) < FEWEST_OF_A_KIND:
        raise UserError(
            f"Training needs {FEWEST_OF_A_KIND} students who left and as many who stayed, and these terms have "
            f"{rows['student'][rows['failed']].nunique()} who left. Add earlier transcripts to `grades`."
        )
    return rows


def fit_trial(rows: pd.DataFrame, settings: Settings) -> Trial:
    """Hold out the latest term. If that or the rest is too small, hold out a quarter of the students instead."""
    latest = rows["own_term"].iloc[-1]
    held, tested_on = rows["own_term"] == latest, latest
    if min(_fewest(rows[held]), _fewest(rows[~held])) < FEWEST_OF_A_KIND:
        # Leavers come first, so that the quarter has its share of them.
        students = rows.sort_values(["failed", "student"], ascending=False)["student"].unique()
        held, tested_on = rows["student"].isin(students[::4]), "held-out students"
    model = PersistenceModel.fit(rows[~held], settings.risk.signals, settings.risk.seed)
    test = rows[held].reset_index(drop=True)
    logits = model.logits(model.inputs(test, settings.risk.signals))
    # The correction turns about the mean, so that a change of slope leaves the level alone.
    centre = float(logits.mean())
    slope, level = platt(logits - centre, test["failed"].to_numpy(), test["student"].nunique(), centre, deviation=0.1)
    return Trial(model.calibrated(slope, level - slope * centre, logits), test, tested_on)


def refit(trial: Trial, rows: pd.DataFrame, settings: Settings) -> PersistenceModel:
    """Fit to every row, and keep the trial's calibration and threshold."""
    model = PersistenceModel.fit(rows, settings.risk.signals, settings.risk.seed)
    return replace(model, slope=trial.model.slope, intercept=trial.model.intercept, threshold=trial.model.threshold)


def by_grades(rows: pd.DataFrame) -> pd.DataFrame:
    """Rank students by their latest term's grades, and flag the lowest tenth."""
    grade = rows["term_grade"].fillna(rows["previous_grade"]).fillna(rows["mean_grade"])
    score = -grade.fillna(grade.median()).fillna(0).to_numpy(float)
    return pd.DataFrame({"score": score, "flagged": score > np.quantile(score, 0.9)})


def load(run: Run, version: str) -> PersistenceModel | None:
    """Load a stored model. Return None if it was trained for another scale or pass mark than the settings now give."""
    config, weights = registry.load(run.warehouse, version)
    same_scale = config["scale"] == run.settings.grades.model_dump(include=set(RANGE_KEYS))
    return PersistenceModel.load(config, weights) if same_scale else None


def _fewest(rows: pd.DataFrame) -> int:
    return min(rows["student"][rows["failed"] == side].nunique() for side in (True, False))
