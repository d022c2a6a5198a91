"""The test that a grade model must pass to go live."""

import pandas as pd

from ewmodels.evaluation.backtest import Backtest
from ewmodels.evaluation.grade_contenders import contending
from ewmodels.models.a2gp.baseline import Baseline
from ewmodels.models.a2gp.calibration import Calibration
from ewmodels.models.a2gp.forecaster import Forecasts
from ewmodels.models.a2gp.training import Training, forecast_beside_results
from ewmodels.models.a2gp.transcripts import Transcripts

# Two fits to the same terms differ by about this much, and the candidate goes on to learn from one term more.
_AS_GOOD = 1.02


def gate_backtest(trained: Training, transcripts: Transcripts, live: Forecasts | None) -> Backtest:
    """The trial fit, the baseline and any live model, on the rows that the trial did not see."""
    calendar = transcripts.calendar
    baseline = Baseline.fit(transcripts.where((calendar.end < calendar.start[trained.term])[transcripts.term]))
    # The candidate's calibration comes from these very rows, so it is measured without it.
    forecasts = {"candidate": Calibration().apply(trained.trial)}
    thresholds = {"candidate": Calibration().flag_at}
    for name, model in {"baseline": baseline, "live model": live}.items():
        if model is not None:
            rows = forecast_beside_results(model, transcripts, trained.term, trained.held_out)
            forecasts[name], thresholds[name] = model.calibration.apply(rows), model.calibration.flag_at
    return Backtest(trained.trial, {name: contending(rows, thresholds[name]) for name, rows in forecasts.items()})


def judge(metrics: pd.DataFrame, term_id: str) -> tuple[bool, str]:
    """Whether the candidate's error is below the baseline's and no worse than the live model's, and that in words."""
    rows = metrics[metrics["metric"] == "mae"].set_index("contender")
    error, tested = rows["value"], f"On {rows['row_count'].iloc[0]:,} held-out results of {term_id}"
    if error.isna().any():
        return False, f"{tested} there are too few to tell whether it beats the baseline."
    figures = ", ".join(f"{name} {value:.4f}" for name, value in error.items())
    if error["candidate"] >= error["baseline"]:
        passed, verdict = False, "It does not beat the baseline."
    elif "live model" not in error:
        passed, verdict = True, "It beats the baseline."
    else:
        passed = bool(error["candidate"] <= _AS_GOOD * error["live model"])
        verdict = f"It beats the baseline {'and is no' if passed else 'but is'} worse than the live model."
    return passed, f"{tested}, MAE on 0-1: {figures}. {verdict}"
