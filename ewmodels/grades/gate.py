"""Runs the test that a grade model must pass to go live."""

import pandas as pd

from ewmodels.grades.a2gp.baseline import Baseline
from ewmodels.grades.a2gp.calibration import Calibration
from ewmodels.grades.a2gp.forecaster import GradeModel
from ewmodels.grades.a2gp.training import Training, forecast_beside_results
from ewmodels.grades.a2gp.transcripts import Transcripts
from ewmodels.grades.contenders import as_contender
from ewmodels.modelling.gate import Gate
from ewmodels.modelling.harness import Backtest

# Two fits to the same terms differ by about this much, and the candidate goes on to learn from one term more.
_NOISE_SHARE = 0.02


def gate_backtest(trained: Training, transcripts: Transcripts, live: GradeModel | None) -> Backtest:
    """Compare the trial fit, the baseline and any live model on the rows that the trial did not see."""
    calendar = transcripts.calendar
    baseline = Baseline.fit(transcripts.where((calendar.end < calendar.start[trained.term])[transcripts.term]))
    # The candidate's calibration comes from these very rows, so it is measured without it.
    forecasts = {"candidate": Calibration().apply(trained.trial)}
    thresholds = {"candidate": Calibration().flag_at}
    for name, model in {"baseline": baseline, "live model": live}.items():
        if model is not None:
            rows = forecast_beside_results(model, transcripts, trained.term, trained.held_out)
            forecasts[name], thresholds[name] = model.calibration.apply(rows), model.calibration.flag_at
    return Backtest(trained.trial, {name: as_contender(rows, thresholds[name]) for name, rows in forecasts.items()})


def judge(metrics: pd.DataFrame, term_id: str) -> tuple[Gate, str]:
    """Return the gate for the contenders' mean errors, and its verdict in words."""
    rows = metrics[metrics["metric"] == "mae"].set_index("contender")
    error, tested = rows["value"], f"On {rows['row_count'].iloc[0]:,} held-out results of {term_id}"
    live = error.get("live model")
    gate = Gate(error["candidate"], error["baseline"], live, _NOISE_SHARE * (live or 0), lower_is_better=True)
    if not gate.decidable:
        return gate, f"{tested} there are too few to tell whether it beats the baseline."
    if not gate.beats_fallback:
        verdict = "It does not beat the baseline."
    elif live is None:
        verdict = "It beats the baseline."
    else:
        verdict = f"It beats the baseline {'and is no' if gate.passed else 'but is'} worse than the live model."
    figures = ", ".join(f"{name} {value:.4f}" for name, value in error.items())
    return gate, f"{tested}, MAE on 0-1: {figures}. {verdict}"
