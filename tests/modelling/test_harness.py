import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference

from ewmodels.modelling.harness import Backtest, mcnemar
from ewmodels.modelling.metrics import LABELS, measure


def rows(count=400, seed=0):
    random = np.random.default_rng(seed)
    probability = random.random(count).round(1)  # Rounded, so that many rows tie.
    truth = pd.DataFrame({"student": np.arange(count), "failed": random.random(count) < probability})
    return truth, pd.DataFrame({"probability": probability, "flagged": probability >= 0.6})


def figures(backtest, **options):
    return backtest.metrics(**options).set_index("metric")


def test_weighted_measures_agree_with_scikit_learn():
    truth, forecast = rows()
    weights = np.random.default_rng(1).poisson(1, (1, len(truth))).astype(float)
    found = measure(truth, forecast, weights, 0.1)
    failed, score, flag, weighted = truth.failed, forecast.probability, forecast.flagged, {"sample_weight": weights[0]}
    expected = {
        "auc": reference.roc_auc_score(failed, score, **weighted),
        "pr_auc": reference.average_precision_score(failed, score, **weighted),
        "accuracy": reference.accuracy_score(failed, flag, **weighted),
        "f1": reference.f1_score(failed, flag, **weighted),
        "macro_f1": reference.f1_score(failed, flag, average="macro", **weighted),
        "precision": reference.precision_score(failed, flag, **weighted),
        "recall": reference.recall_score(failed, flag, **weighted),
        "precision_pass": reference.precision_score(failed, flag, pos_label=False, **weighted),
        "recall_pass": reference.recall_score(failed, flag, pos_label=False, **weighted),
        "brier": reference.brier_score_loss(failed, score, **weighted),
    }
    assert {name: found[name][0] for name in expected} == pytest.approx(expected)


def test_rows_tied_at_capacity_are_reached_in_proportion():
    truth = pd.DataFrame({"failed": [True, True, False, True]})
    forecast = pd.DataFrame({"score": [3, 2, 2, 1], "flagged": False})
    found = measure(truth, forecast, np.ones((1, 4)), capacity=0.5)
    assert (found["precision_at_capacity"][0], found["recall_at_capacity"][0]) == (0.75, 0.5)
    assert "ece" not in found


def test_calibration_errors_in_opposite_directions_do_not_cancel():
    truth = pd.DataFrame({"failed": [True, False, True, False]})
    forecast = pd.DataFrame({"probability": [0.2, 0.2, 0.8, 0.8], "flagged": False})
    assert measure(truth, forecast, np.ones((1, 4)), 0.1)["ece"][0] == pytest.approx(0.3)


def test_pass_fail_rows_have_no_grade_error():
    truth = pd.DataFrame({"failed": [False, False, True], "value": [0.5, 0.9, np.nan]})
    forecast = pd.DataFrame({"predicted": 0.6, "low": 0.5, "high": 0.8, "probability": [0.1] * 3, "flagged": False})
    found = measure(truth, forecast, np.ones((1, 3)), 0.1)
    assert (found["mae"][0], found["coverage"][0]) == pytest.approx((0.2, 0.5))
    assert found.keys() == LABELS.keys()


def test_an_interval_has_the_width_that_theory_gives():
    truth, forecast = rows(2500)
    rate = figures(Backtest(truth, {"model": forecast})).loc["fail_rate"]
    assert rate.value == pytest.approx(truth.failed.mean())
    assert rate.high - rate.low == pytest.approx(2 * 1.96 * 0.5 / 50, rel=0.15)


def test_repeating_each_students_rows_does_not_narrow_an_interval():
    truth, forecast = rows()
    once = figures(Backtest(truth, {"model": forecast})).loc["auc"]
    repeated = figures(Backtest(pd.concat([truth] * 12), {"model": pd.concat([forecast] * 12)})).loc["auc"]
    assert repeated.high - repeated.low == pytest.approx(once.high - once.low, rel=0.15)


def test_small_groups_are_too_few_to_tell_and_a_missing_group_is_kept():
    truth, forecast = rows()
    truth["group"] = ["small"] * 10 + ["no failures"] * 40 + [None] * 350
    truth.loc[10:49, "failed"] = False
    found = Backtest(truth, {"model": forecast}).metrics(by="group").set_index(["group_value", "metric"])
    assert found.loc["small"].value.isna().all()
    assert found.loc["no failures"].value[["auc", "miss_rate", "flag_rate"]].isna().tolist() == [True, True, False]
    assert found.loc[("unknown", "auc")].row_count == 350


def test_a_better_contender_wins_the_paired_comparison_and_an_equal_one_draws():
    truth, forecast = rows()
    contenders = {"model": lambda _, test: test, "same": lambda _, test: test, "other rows": lambda train, _: train}
    backtest = Backtest.run(contenders, rows(seed=5)[1], forecast, truth)
    found = backtest.compare().set_index(["contender", "metric"])
    assert found.loc[("other rows", "auc_difference")].low > 0.1
    assert found.loc[("other rows", "mcnemar_p")].value < 0.001
    assert found.loc[("same", "auc_difference"), ["value", "low", "high"]].tolist() == [0, 0, 0]
    assert found.loc[("same", "mcnemar_p")].value == 1


def test_mcnemar_is_the_exact_binomial_test():
    assert mcnemar(9, 1) == pytest.approx(2 * 11 / 1024)


def test_a_contender_that_skips_rows_is_refused():
    truth, forecast = rows()
    with pytest.raises(ValueError, match="399 rows of 400"):
        Backtest(truth, {"model": forecast[1:]})
    with pytest.raises(ValueError, match="without a forecast"):
        Backtest(truth, {"model": forecast.assign(probability=forecast.probability.shift())})
