import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch

from ewmodels.academic.results import Result
from ewmodels.grades.a2gp.baseline import Baseline
from ewmodels.grades.a2gp.blend import Blend
from ewmodels.grades.a2gp.calibration import Calibration, MedianCurve
from ewmodels.grades.a2gp.catalogue import Catalogue
from ewmodels.grades.a2gp.forecaster import Forecaster, forecast
from ewmodels.grades.a2gp.replays import Replays
from ewmodels.grades.a2gp.training import can_train, train
from ewmodels.grades.a2gp.transcripts import Calendar, Transcripts
from ewmodels.grades.gate import gate_backtest, judge
from ewmodels.grades.udf import forecast_term, with_own_marks
from ewmodels.settings.grades import GradeSettings

CALENDAR = Calendar(list("abcde"), np.arange(5) * 180, np.arange(5) * 180 + 130)
CODES = [f"C{n:02}" for n in range(20)]
PRIORS = {code: [other for other in CODES if other != code] for code in CODES}
LAST = 4
NUMBERS = ["predicted", "low", "high", "fail_probability", "prior_effect_1"]


def transcripts(cells):
    return Transcripts.from_cells(
        pd.DataFrame(cells, columns=["student", "term", "course_code", "value", "result"]), CALENDAR, 0.5
    )


def simulated(students=500):
    """Grades follow the course, ability that drifts, and a gain on a retake that the baseline cannot see.

    One course is pass/fail, and one opens in the last term.
    """
    random, cells = np.random.default_rng(0), []
    difficulty = dict(zip(CODES, random.normal(0, 0.1, len(CODES)), strict=True)) | {"NEW": 0}
    for student in range(students):
        ability, taken = random.normal(0, 0.12), set()
        for term in range(random.choice([0, 0, 0, 1, 2, 3, LAST]), 5):
            ability = 0.8 * ability + random.normal(0, 0.08)
            for code in random.choice(CODES + ["NEW"] * (term == LAST), 3, replace=False):
                value = np.clip(random.normal(0.6 + ability + difficulty[code] + 0.15 * (code in taken), 0.07), 0, 1)
                taken.add(code)
                result = Result.WITHDRAWN if random.random() < 0.05 else Result.GRADED
                result = (Result.FAIL if value < 0.5 else Result.PASS) if code == "C00" else result
                cells.append((student, term, code, value if result == Result.GRADED else np.nan, result))
    return transcripts(cells)


@pytest.fixture(scope="module")
def everyone():
    torch.set_num_threads(1)
    return simulated()


@pytest.fixture(scope="module")
def trained(everyone):
    return train(everyone.before(LAST), PRIORS)


@pytest.fixture(scope="module", params=["a2gp", "baseline"])
def model(request, trained, everyone):
    return trained.forecaster if request.param == "a2gp" else Baseline.fit(everyone.before(LAST))


def test_every_registration_gets_a_forecast_that_says_how_it_was_made(model, everyone):
    rows = forecast(model, everyone, LAST)
    assert rows.index.tolist() == np.flatnonzero(everyone.term == LAST).tolist()
    assert ((rows.low >= 0) & (rows.low <= rows.predicted) & (rows.predicted <= rows.high) & (rows.high <= 1)).all()
    past = everyone.before(LAST)
    assert rows.method.str.contains("new-student").equals(~rows.student.isin(past.student[past.graded]))
    assert rows.method.str.endswith("course").equals(rows.course_code.isin(["NEW", "C00"]))


def test_intervals_and_chances_hold_on_the_next_term(model, everyone):
    rows = forecast(model, everyone, LAST).assign(value=everyone.value[everyone.term == LAST]).dropna()
    assert 0.72 < rows.value.between(rows.low, rows.high).mean() < 0.88
    gaps = (rows.fail_probability - (rows.value < 0.5)).groupby(pd.qcut(rows.fail_probability, 3), observed=True)
    assert gaps.mean().abs().mean() < 0.05


def test_the_terms_own_results_change_nothing(model, everyone):
    hidden = everyone.hiding(np.arange(5) == LAST)
    pd.testing.assert_frame_equal(forecast(model, hidden, LAST, True), forecast(model, everyone, LAST, True))


def test_a_student_alone_gets_the_same_forecast_as_in_the_whole_batch(model, everyone):
    together = forecast(model, everyone, LAST, explain=True)
    for student in range(12):
        own = everyone.where(everyone.student == student)
        alone = transcripts(zip(own.student * 0, own.term, own.codes[own.course], own.value, own.result, strict=True))
        rows, expected = forecast(model, alone, LAST, explain=True), together[together.student == student]
        np.testing.assert_allclose(rows[NUMBERS], expected[NUMBERS], atol=1e-5)
        assert rows.prior_course_1.fillna("").tolist() == expected.prior_course_1.fillna("").tolist()


def test_a_batch_with_no_registration_or_no_history_is_scored(model):
    assert forecast(model, transcripts([(0, 0, "C01", 0.7, Result.GRADED)]), LAST, explain=True).empty
    (row,) = forecast(model, transcripts([(0, LAST, "C01", np.nan, Result.PENDING)]), LAST, explain=True).itertuples()
    assert row.method.endswith("-new-student") and pd.isna(row.prior_course_1)
    assert 0.3 < row.predicted < 0.9


def test_a_named_course_moves_the_forecast_by_about_its_stated_effect(trained, everyone):
    rows = forecast(trained.forecaster, everyone, LAST, explain=True).dropna().drop_duplicates("student")
    named = rows.set_index("student").prior_course_1.reindex(everyone.student).to_numpy()
    without = everyone.where((everyone.codes[everyone.course] != named) | (everyone.term == LAST))
    again = forecast(trained.forecaster, without, LAST).set_index(["student", "course_code"]).predicted
    moved = rows.predicted.to_numpy() - again.loc[list(zip(rows.student, rows.course_code, strict=True))].to_numpy()
    assert np.corrcoef(moved, rows.prior_effect_1)[0, 1] > 0.9
    assert 0.85 < np.polyfit(rows.prior_effect_1, moved, 1)[0] < 1.2


@pytest.mark.parametrize("module", ["importance", "short_term", "peers", "fusion"])
def test_each_of_the_papers_modules_reaches_the_forecast(trained, everyone, module):
    facts, tensors = trained.forecaster.state()
    silenced = {name: t * 0 if name.startswith(f"network.{module}.") else t for name, t in tensors.items()}
    rows = forecast(Forecaster.from_state(facts, silenced), everyone, LAST)
    assert (rows.predicted - forecast(trained.forecaster, everyone, LAST).predicted).abs().max() > 1e-4


def test_a_model_survives_json_and_safetensors(trained, everyone):
    facts, tensors = trained.forecaster.state()
    stored = json.loads(json.dumps(facts, allow_nan=False)), safetensors.torch.load(safetensors.torch.save(tensors))
    restored = Forecaster.from_state(*stored)
    pd.testing.assert_frame_equal(forecast(restored, everyone, LAST), forecast(trained.forecaster, everyone, LAST))


def test_the_model_does_not_grow_with_the_students(everyone):
    few, many = (Catalogue.fit(everyone.where(everyone.student < n), PRIORS).state()[1] for n in (50, 500))
    assert {name: t.shape for name, t in few.items()} == {name: t.shape for name, t in many.items()}


def test_a_training_example_knows_nothing_of_its_own_term_or_later(everyone):
    altered = replace(everyone, value=np.where(everyone.term >= 2, 1 - everyone.value, everyone.value))
    plain, changed = (Replays(t, PRIORS).examples(seed=0) for t in (everyone, altered))
    upto = plain.term <= 2
    for name, tensor in vars(plain.inputs[upto]).items():
        assert torch.equal(tensor, getattr(changed.inputs[upto], name)), name
    assert not torch.equal(plain.inputs[~upto].sums, changed.inputs[~upto].sums)


def test_a_course_taken_only_by_strong_students_is_not_mistaken_for_an_easy_one():
    cells = [(student, 0, "CORE", 0.9 if student < 40 else 0.5, Result.GRADED) for student in range(80)]
    cells += [(student, 0, "HONOURS", 0.8, Result.GRADED) for student in range(40)]
    cells += [
        (student, 0, code, 0.9 if student < 40 else 0.5, Result.GRADED) for student in range(80) for code in "XYZ"
    ]
    catalogue = Catalogue.fit(transcripts(cells), {})
    core, honours = catalogue.trait("effect")[catalogue.rows(np.array(["CORE", "HONOURS"]))]
    assert honours < core


def test_one_harsh_offering_marks_neither_its_course_nor_its_students():
    sizes, grades = {0: 40, 1: 40, 2: 40, 3: 400}, {0: 0.7, 1: 0.7, 2: 0.7, 3: 0.3}
    takers = [(student, term) for student, term in enumerate(np.repeat(list(sizes), list(sizes.values())))]
    cells = [(student, term, "HARSH", grades[term], Result.GRADED) for student, term in takers]
    cells += [(student, term, code, 0.7, Result.GRADED) for student, term in takers for code in "XYZ"]
    past = transcripts(cells)
    catalogue = Catalogue.fit(past, {})
    assert catalogue.mean + catalogue.deviation * catalogue.trait("effect")[0] > 0.55  # The plain mean is 0.39.
    residuals = past.value - catalogue.mean - catalogue.deviation * catalogue.easiness(past)
    assert abs(residuals[(past.term == 3) & (past.course == 0)].mean()) < 0.05


def test_two_terms_train_with_held_out_students_and_one_does_not(everyone):
    assert not can_train(everyone.before(1))
    two = everyone.before(2)
    trial = train(two, PRIORS).trial
    assert trial.student.nunique() == pytest.approx(len(np.unique(two.student[two.term == 1])) / 4, abs=2)


def test_a_tiny_latest_term_is_not_the_one_tested_on(everyone):
    few = everyone.where(
        (everyone.student < 60) & (everyone.term < 3)
        | (np.arange(len(everyone)) == np.argmax(everyone.graded & (everyone.term == 3)))
    )
    assert train(few, PRIORS).term == 2


def test_a_college_where_nobody_fails_still_gets_forecasts(everyone):
    graded = everyone.where(everyone.graded & (everyone.student < 60))
    passing = replace(graded, value=np.ones(len(graded)))
    for model in (train(passing.before(LAST), PRIORS).forecaster, Baseline.fit(passing.before(LAST))):
        rows = forecast(model, passing, LAST)
        assert rows.predicted.min() > 0.95
        assert (rows.fail_probability < model.calibration.flag_at).all()


def test_with_one_graded_term_the_baseline_flags_only_the_weak_and_its_chance_falls_as_the_grade_rises():
    values = [1.0] * 4 + [0.8] * 6 + [0.65] * 5 + [0.5] * 2 + [0.0] * 3
    cells = [(student, 0, "C01", value, Result.GRADED) for student, value in enumerate(values)]
    cells += [(student, 1, "C02", np.nan, Result.PENDING) for student in range(len(values))]
    model = Baseline.fit(transcripts(cells).before(1))
    rows = forecast(model, transcripts(cells), 1)
    assert (np.diff(rows.groupby("predicted").fail_probability.max()) < -0.01).all()
    flagged = (rows.fail_probability >= model.calibration.flag_at).to_numpy()
    assert flagged[-3:].all()
    assert not flagged[:15].any()


def test_calibration_moves_an_overconfident_forecast_towards_the_truth():
    value = np.random.default_rng(0).normal(0.5, 0.1, 2000)
    stated = {"predicted": 0.5, "low": 0.43, "high": 0.57, "fail_logit": -2.0, "history": "complete"}
    rows = pd.DataFrame({"value": value, "failed": value < 0.5, **stated})
    corrected = Calibration.fit(rows).apply(rows).iloc[0]
    assert 0.58 < corrected.high < 0.63
    assert 0.2 < corrected.fail_probability < 0.5


def test_the_median_curve_follows_a_step_and_keeps_the_order():
    stated = np.linspace(0.2, 0.8, 6000)
    corrected = MedianCurve.fit(stated, np.where(stated < 0.45, 0.1, 0.7))(stated)
    assert (np.diff(corrected) > 0).all()
    assert corrected[[1500, 3500]] == pytest.approx([0.1, 0.7], abs=0.06)


def test_the_gate_tests_on_the_latest_term_and_passes_a_model_that_learned(trained, everyone):
    backtest = gate_backtest(trained, everyone.before(LAST), live=None)
    assert len(backtest.truth) == (everyone.finished & (everyone.term == 3)).sum()
    assert judge(backtest.metrics(draws=0), "d")[0].passed


@pytest.mark.parametrize(
    ("errors", "passes", "words"),
    [
        ({"candidate": 0.2, "baseline": 0.2}, False, "does not beat the baseline"),
        ({"candidate": 0.18, "baseline": 0.2, "live model": 0.17}, False, "but is worse than the live model"),
        ({"candidate": 0.18, "baseline": 0.2, "live model": 0.179}, True, "no worse than the live model"),
        ({"candidate": np.nan, "baseline": np.nan}, False, "too few to tell"),
    ],
)
def test_the_gate_gives_its_reason(errors, passes, words):
    metrics = pd.DataFrame({"contender": list(errors), "value": list(errors.values()), "metric": "mae", "row_count": 9})
    gate, note = judge(metrics, "d")
    assert gate.passed == passes
    assert words in note


def with_running_courses(everyone, seed=0):
    """Give each cell the gaps from its class that it might have had while it ran."""
    random = np.random.default_rng(seed)
    above = np.nan_to_num(everyone.value - 0.6) + random.normal(0, 0.08, len(everyone))
    return replace(everyone, gaps=np.column_stack([-8 * above, above]).astype(np.float32))


@pytest.fixture(scope="module")
def knows_running(everyone):
    return train(with_running_courses(everyone).before(LAST), PRIORS).forecaster


@pytest.mark.parametrize("learned", ["from past terms", "nothing", "baseline"])
def test_a_student_who_is_failing_an_earlier_course_now_gets_a_lower_forecast(
    learned, knows_running, trained, everyone
):
    model = {"from past terms": knows_running, "nothing": trained.forecaster}.get(learned) or Baseline.fit(everyone)
    cells = [(2, "C03", 0.6, Result.GRADED), (3, "C01", np.nan, Result.PENDING), (LAST, "C02", np.nan, Result.PENDING)]
    three = transcripts([(student, *cell) for student in range(3) for cell in cells])
    gaps = np.full((9, 2), np.nan, np.float32)
    gaps[1::3] = [(3, -0.35), (0, 0), (-2, 0.2)]
    rows = forecast(model, replace(three, gaps=gaps), LAST, explain=True)
    assert (np.diff(rows.predicted) > 0.01).all() and (np.diff(rows.fail_probability) < 0).all()
    assert (rows.provisional_courses.tolist(), rows.prior_course_1.iloc[0]) == ([1, 1, 1], "C01")
    assert rows.prior_effect_1.iloc[0] < 0


def test_running_courses_win_back_most_of_what_a_hidden_term_loses(knows_running, everyone):
    def error(seen):
        return (forecast(knows_running, seen, LAST).predicted - everyone.value[everyone.term == LAST]).abs().mean()

    open_terms = np.arange(5) >= 3
    known, hidden = error(everyone), error(everyone.hiding(open_terms))
    assert error(with_running_courses(everyone).hiding(open_terms)) < (known + hidden) / 2 < hidden


def test_the_blend_gives_its_weight_to_whichever_member_does_best_on_held_out_rows(trained, everyone):
    examples = trained.examples
    learned, held_out = examples.take(examples.term < 3), examples.take(examples.term == 3)
    exact = np.nan_to_num(held_out.value.numpy()), 20 * held_out.failed.numpy() - 10
    assert Blend.choose(learned, held_out, *exact) == Blend()
    blend = Blend.choose(learned, held_out, *(np.full(len(held_out.term), x) for x in (0.1, 3.0)))
    assert blend.weights["grade"][0] == blend.weights["failing"][0] == 0
    with_trees = replace(trained.forecaster, blend=blend)
    facts, tensors = with_trees.state()
    restored = Forecaster.from_state(
        json.loads(json.dumps(facts)), safetensors.torch.load(safetensors.torch.save(tensors))
    )
    assert blend.trees
    pd.testing.assert_frame_equal(forecast(restored, everyone, LAST, True), forecast(with_trees, everyone, LAST, True))


def test_a_higher_pass_mark_and_dfw_have_the_chances_that_come_true(model, everyone):
    rules = [{"course": "c0*", "program": "nursing", "mark": 6}, {"course": "C1?", "mark": 4}]
    scale = GradeSettings(max=10, pass_mark=5, pass_marks=rules, dfw_mark=6.5)
    plain = forecast(model, everyone, LAST)
    nursing, value = plain.student.to_numpy() % 2 == 0, everyone.value[plain.index]
    rows = with_own_marks(plain, np.where(nursing, "Nursing", None), scale)
    expected = np.select([plain.course_code.str.startswith("C1"), nursing & (plain.course_code != "NEW")], [4, 6], 5)
    assert rows.pass_mark.tolist() == expected.tolist()
    assert rows.fail_probability[expected == 5].equals(plain.fail_probability[expected == 5])
    for mark in (4, 6):
        own = (expected == mark) & ~np.isnan(value)
        assert rows.fail_probability[own].mean() == pytest.approx((value[own] < mark / 10).mean(), abs=0.05)
    withdrawn = everyone.result[plain.index] == Result.WITHDRAWN
    told = (plain.course_code != "C00").to_numpy()
    assert rows.dfw_probability[told].mean() == pytest.approx(((value < 0.65) | withdrawn)[told].mean(), abs=0.05)


def test_a_letter_mark_is_met_by_that_letter_and_dfw_stops_at_d_plus():
    scale = GradeSettings(pass_marks=[{"program": "Law", "mark": "c"}])
    assert (scale.pass_mark_for("X", "law"), scale.pass_mark_for("X", None)) == (2, 0.7)
    assert (4 * scale.line_under(2), 4 * scale.dfw_line) == pytest.approx((1.85, 1.5))
    assert GradeSettings(scale="germany").dfw_line == GradeSettings(scale="germany").pass_share


def test_a_pass_mark_given_as_a_percentage_is_exact():
    scale = GradeSettings(scale="percent", pass_marks=[{"course": "A", "mark": 75}, {"course": "B", "mark": "B"}])
    assert (scale.line_under(75), scale.line_under(85)) == pytest.approx((0.75, 0.83), abs=0.006)


def test_a_replay_hides_the_scores_of_a_term_that_ran_on_beside_the_forecast_one(everyone):
    year_long = replace(CALENDAR, end=np.where(np.arange(5) == 3, CALENDAR.end[LAST], CALENDAR.end))
    replayed = replace(with_running_courses(everyone), calendar=year_long).replaying(LAST, np.arange(5) >= 2)
    assert set(replayed.term[replayed.running]) == {2}


def test_spark_forecasts_more_students_than_the_network_takes_at_once(spark, trained):
    matrices = spark.range(2100, numPartitions=1).selectExpr(
        *("string(id) student_id", "string(null) program", "array('d', 'e') term_ids"),
        *("array('C01', 'C02') course_codes", "array(0.6D, null) grades", "array(1, 0) results"),
        *(f"array(double(null), null) {name}_gaps" for name in ("risk", "score")),
    )
    rows = forecast_term(matrices, trained.forecaster, CALENDAR, LAST, 3, GradeSettings(max=10, pass_mark=5))
    assert rows.where("method = 'a2gp' and prior_course_1 = 'C01'").count() == 2100
