import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

from ewmodels.modelling import calibration
from ewmodels.risk import rule
from ewmodels.risk.contributions import explain
from ewmodels.risk.crnode import training
from ewmodels.risk.crnode.model import RiskModel
from ewmodels.risk.crnode.scaling import Scaling
from ewmodels.risk.inputs import BY_NAME, FACTORS, SEQUENCE_FACTOR, VECTOR
from ewmodels.risk.rows import RiskRows
from tests.risk.rows import random_rows


@pytest.fixture(scope="module")
def model():
    rows, failed = random_rows(1500)
    return training.train(rows, failed, np.arange(len(rows)), training.Design(), seed=1)


def test_it_learns_a_planted_signal(model):
    rows, failed = random_rows(600, seed=9)
    assert roc_auc_score(failed, model.risk(rows)) > 0.9


def test_a_stored_model_scores_the_same(model):
    rows, _ = random_rows(20, seed=3)
    config, weights = model.dump()
    np.testing.assert_array_equal(RiskModel.load(json.loads(json.dumps(config)), weights).risk(rows), model.risk(rows))


def test_a_seed_gives_one_model_and_the_paper_leaves_out_short_sequences():
    rows, failed = random_rows(80)
    first, again, other = (
        training.train(rows, failed, np.arange(80), training.Design("paper"), seed) for seed in (1, 1, 2)
    )
    assert first.dump()[1] == again.dump()[1] != other.dump()[1]
    found = explain(first, rows, rows[:1], np.zeros(80, int))
    assert (rows.lengths < 3).any()
    np.testing.assert_array_equal(found["risk"].isna(), rows.lengths < 3)


def test_validation_never_shares_a_student_with_the_fit():
    students = np.repeat(np.arange(40), 5)
    held = training.held_out(students, 0.25, seed=0)
    assert len(set(students[held])) == 10
    assert not set(students[held]) & set(students[~held])


def test_contributions_agree_with_the_shap_library(model):
    import shap

    rows, _ = random_rows(4, seed=5)
    typical = rows[3:]
    found = explain(model, rows, typical, np.zeros(4, int))
    for n in range(3):

        def risks(coalitions, own=rows[n : n + 1]):
            mixed = []
            for chosen in coalitions:
                keep = dict(zip(FACTORS, chosen > 0, strict=True)) | {None: True}
                inputs = np.where([keep[BY_NAME[name].factor] for name in VECTOR], own.inputs, typical.inputs)
                mixed.append(model.risk(replace(own if keep[SEQUENCE_FACTOR] else typical, inputs=inputs))[0])
            return np.array(mixed, float)

        expected = shap.explainers.Exact(risks, np.zeros((1, len(FACTORS))))(np.ones((1, len(FACTORS))), silent=True)
        np.testing.assert_allclose(found.filter(like="contribution_").iloc[n], expected.values[0], atol=1e-5)
        assert found["base_risk"][n] == pytest.approx(expected.base_values[0], abs=1e-5)
    np.testing.assert_allclose(found["risk"], model.risk(rows), atol=1e-5)


def test_a_rows_batch_does_not_change_its_explanation(model):
    rows, _ = random_rows(70, seed=6)
    classes = np.arange(70) % 3
    alone = [explain(model, rows[n : n + 1], rows[:3], classes[n : n + 1]) for n in (0, 31, 69)]
    together = explain(model, rows, rows[:3], classes).iloc[[0, 31, 69]]
    np.testing.assert_allclose(pd.concat(alone).astype(float), together.astype(float), atol=1e-5)


def test_clicks_that_training_never_had_are_masked():
    rows, _ = random_rows(100)
    from_clicks = [BY_NAME[name].from_clicks for name in VECTOR]
    unlogged = RiskRows.of(list(np.where(from_clicks, np.float32("nan"), rows.inputs)), [[]] * 100)
    scaling = Scaling.fit(unlogged, "extended")
    assert not scaling.knows_clicks
    assert torch.equal(scaling.static(rows), scaling.static(unlogged))
    assert not scaling.sequence(rows)[1].any()


def test_calibration_recovers_a_shift_and_a_slope():
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, 40_000)
    failed = random.random(40_000) < calibration.sigmoid(0.6 * logits - 0.8)
    assert calibration.platt(logits, failed, students=40_000) == pytest.approx((0.6, -0.8), abs=0.05)


def test_the_rule_flags_a_week_more_of_silence_than_the_class():
    inputs = np.full((3, len(VECTOR)), np.nan, np.float32)
    inputs[:, VECTOR.index("days_silent")] = [20, 20 + rule.SILENT_DAYS - 1, 20 + rule.SILENT_DAYS]
    rows = RiskRows.of(list(inputs), [[]] * 3)
    assert (rule.Rule().risk(rows, rows, np.zeros(3, int)) >= rule.THRESHOLDS["high"]).tolist() == [False, False, True]


def test_a_season_is_a_time_of_year_at_which_many_courses_start():
    rows, _ = random_rows(100)
    rows = rows.with_column("season", [360] * 30 + [8] * 25 + [240] * 40 + [150] * 5)
    scaling = Scaling.fit(rows, "extended")
    seasons = scaling.static(rows)[[0, 30, 55, 95], -len(scaling.seasons) :]
    assert seasons.tolist() == [[1, 0], [1, 0], [0, 1], [0, 0]]


def test_a_courses_history_counts_though_the_model_never_saw_the_course(model):
    rows, _ = random_rows(50, seed=4)
    harder = rows.with_column("course_difficulty", 1)
    assert (model.risk(harder) > model.risk(rows)).mean() > 0.9


def test_the_mean_risk_is_the_fail_rate_of_all_the_rows_that_training_had(model):
    rows, failed = random_rows(1500)
    assert model.risk(rows).mean() == pytest.approx(failed.mean(), abs=0.005)
