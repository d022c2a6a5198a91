"""The shipped model, and training that begins from it."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from ewmodels.modelling.calibration import sigmoid
from ewmodels.risk.contributions import explain
from ewmodels.risk.crnode import head_start, training
from ewmodels.risk.crnode.model import RiskModel
from ewmodels.risk.crnode.scaling import Scaling
from ewmodels.risk.inputs import BY_NAME, GAPS, VECTOR
from ewmodels.risk.starter import shipped
from ewmodels.risk.starter.level import NOMINAL_RATE, Level, offsets
from tests.risk.rows import random_rows


@pytest.fixture(scope="module")
def starter():
    return RiskModel.load(shipped.starter().config, shipped.starter().weights)


def changed(rows, **values):
    for name, value in values.items():
        rows = rows.with_column(name, value)
    return rows


def without_clicks(rows):
    unknown = changed(rows, **{name: np.nan for name in VECTOR if BY_NAME[name].from_clicks})
    return replace(unknown, entries=rows.entries[:0], lengths=0 * rows.lengths)


def test_it_is_small_and_names_its_data():
    folder = shipped.CONFIG.parent
    assert sum(file.stat().st_size for file in folder.glob("*.*")) < 1_000_000
    learned = shipped.starter().config["learned_from"]
    assert learned["terms"] == ["2013B", "2013J"]
    assert "CC BY 4.0" in learned["credit"] and "CC BY 4.0" in (folder / "CARD.md").read_text()


@pytest.mark.parametrize(
    ("worse", "elsewhere_unknown"),
    [
        ({"gap_num_missing": 1, "gap_weight_missed": 2, "gap_num_submissions": -1}, lambda item: item.from_clicks),
        ({"gap_current_score": -1.5, "gap_avg_submission_score": -1.5}, lambda item: item.from_clicks),
        ({"gap_days_silent": 2, "gap_views_7d": -3, "gap_active_days_14d": -1}, lambda item: not item.from_clicks),
        ({"gap_earlier_attempts": 0.7, "gap_courses_not_passed": 0.7}, lambda item: item.from_clicks),
    ],
)
def test_falling_behind_the_class_raises_the_risk_whatever_else_is_missing(starter, worse, elsewhere_unknown):
    usual = changed(random_rows(50)[0], **dict.fromkeys(GAPS, 0))
    lacking = changed(usual, **{n: np.nan for n in VECTOR if BY_NAME[n].factor and elsewhere_unknown(BY_NAME[n])})
    for rows in (usual, lacking):
        assert (starter.risk(changed(rows, **worse)) > starter.risk(rows) + 0.01).all()


@pytest.mark.parametrize("rate", [0.05, 0.85, np.nan])
def test_the_level_makes_the_mean_risk_the_expected_rate_and_the_reasons_add_up(starter, rate):
    rows, rates = random_rows(300)[0], np.full(300, rate)
    rows = replace(rows, offsets=offsets(rates, Level.fit(starter.logits(rows)[1], rates).shift))
    found = explain(starter, rows, rows[:1], np.zeros(300, int))
    assert found["risk"].mean() == pytest.approx(NOMINAL_RATE if np.isnan(rate) else rate, abs=1e-4)
    np.testing.assert_allclose(found["base_risk"] + found.filter(like="contribution").sum(axis=1), found["risk"], 1e-5)


def test_training_begins_with_the_starters_order(starter):
    rows, failed = random_rows(200)
    scaling = Scaling.fit(rows, "extended").including(starter.scaling)
    grown = RiskModel(scaling, [net.eval() for net in head_start.grown_networks(starter, scaling, rows, failed, 200)])
    assert len(scaling.names) > 2 * len(starter.scaling.names)
    assert np.corrcoef(grown.logits(rows)[1], starter.logits(rows)[1])[0, 1] == pytest.approx(1, abs=1e-5)


def like_the_starter(starter, count, seed):
    """Rows whose outcomes follow the starter, with a lower base rate."""
    rows = random_rows(count, seed)[0]
    logits = starter.logits(rows)[1]
    return rows, np.random.default_rng(seed).random(count) < sigmoid(2 * (logits - logits.mean()) / logits.std() - 1)


def test_a_small_site_does_better_from_the_starter_than_from_nothing(starter):
    (rows, failed), (test, truth) = like_the_starter(starter, 100, 1), like_the_starter(starter, 2000, 2)
    own, fresh = (
        training.train(rows, failed, np.arange(100), training.Design(start=start), 0).risk(test)
        for start in (starter, None)
    )
    assert roc_auc_score(truth, own) > roc_auc_score(truth, fresh) + 0.05
    assert own.mean() == pytest.approx(truth.mean(), abs=0.1)


def test_a_site_with_no_old_logs_keeps_what_the_starter_knows_of_clicks(starter):
    rows, failed = like_the_starter(starter, 600, 3)
    model = training.train(without_clicks(rows), failed, np.arange(600), training.Design(start=starter), 0)
    assert model.scaling.knows_clicks
    silent = changed(rows, gap_days_silent=2, gap_views_7d=-3, gap_active_days_14d=-1)
    usual = changed(rows, gap_days_silent=0, gap_views_7d=0, gap_active_days_14d=0)
    assert np.median(model.risk(silent) - model.risk(usual)) > 0.05
    own, first = (
        m.networks[0].static_encoder.weight[:, m.scaling.columns.index(("views", "unknown"))] for m in (model, starter)
    )
    assert torch.allclose(own, first, atol=0.02)


def test_a_signal_is_learned_counts_within_its_factor_and_may_be_withdrawn(starter):
    def with_attendance(seed):
        rows, random = random_rows(800, seed)[0], np.random.default_rng(seed)
        failed = random.random(800) < 0.3
        attendance = random.normal(80 - 25 * failed, 10).astype(np.float32)
        inputs = np.column_stack([rows.inputs, attendance, attendance.argsort().argsort() / 800]).astype(np.float32)
        return rows, replace(rows, inputs=inputs, signals={"attendance": "contact"}), failed

    _, rows, failed = with_attendance(1)
    model = training.train(rows, failed, np.arange(800), training.Design(start=starter), 0)
    unlisted, test, truth = with_attendance(2)
    assert roc_auc_score(truth, model.risk(test)) > 0.9
    absent = changed(test[:1], signal_attendance=40, rank_signal_attendance=0.01)
    found = explain(model, absent, changed(absent, signal_attendance=80, rank_signal_attendance=0.6), np.zeros(1, int))
    assert found["effect_0"][0] == pytest.approx(found["contribution_contact"][0], abs=1e-5)
    assert found["effect_0"][0] > 0.3
    assert model.risk(unlisted).mean() == pytest.approx(0.3, abs=0.15)


def test_the_highest_risk_of_a_tiny_class_reaches_the_threshold(starter):
    for seed in range(10):
        rows, rates = random_rows(3, seed)[0], np.full(3, 0.3)
        level = Level.fit(starter.logits(rows)[1], rates)
        assert starter.risk(replace(rows, offsets=offsets(rates, level.shift))).max() >= level.high
