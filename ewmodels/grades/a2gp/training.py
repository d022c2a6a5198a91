"""Fits the network twice: without the latest term, to test and calibrate it, and then with it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ewmodels.grades.a2gp.blend import Blend
from ewmodels.grades.a2gp.calibration import COVERAGE, Calibration, MedianCurve
from ewmodels.grades.a2gp.catalogue import PriorCourses
from ewmodels.grades.a2gp.forecaster import Forecaster, GradeModel, uncalibrated_forecast
from ewmodels.grades.a2gp.network import DESCRIBED, Network, Outputs, effects
from ewmodels.grades.a2gp.replays import Examples, Replays, replayable_terms
from ewmodels.grades.a2gp.transcripts import Transcripts
from ewmodels.grades.a2gp.withdrawals import Withdrawals

FEWEST_STUDENTS = 20
_WATCHED_ROWS = 5_000
_CURVE_ROWS = 20_000
_LEARNING_RATE = 5e-3


@dataclass(frozen=True)
class Training:
    """A model fitted to everything, and the trial that kept the latest term out to test and calibrate it."""

    forecaster: Forecaster
    term: int
    held_out: np.ndarray  # The cells of `term` whose results the trial did not see.
    trial: pd.DataFrame  # Its forecasts for them, before calibration, beside what happened.
    curves: pd.DataFrame  # By epoch: the trial's mean absolute error on training and on held-out rows.
    examples: Examples


def can_train(transcripts: Transcripts) -> bool:
    """Return whether enough students have a grade in some term that began after another graded one had ended."""
    return bool(_testable_terms(transcripts))


def _testable_terms(transcripts: Transcripts) -> list[int]:
    """Return the terms that are large enough to test on.

    A term far smaller than the two before it, such as a summer school, is too thin.
    """
    graded, terms = transcripts.where(transcripts.graded), replayable_terms(transcripts)
    sizes = [len(np.unique(graded.student[graded.term == term])) for term in terms]
    return [term for n, term in enumerate(terms) if sizes[n] >= max(FEWEST_STUDENTS, max(sizes[: n + 1][-3:]) / 5)]


def train(transcripts: Transcripts, prior_courses: PriorCourses, seed: int = 0) -> Training:
    """Train, test and calibrate a model. `can_train` must be true.

    The test holds out the latest term, or a quarter of its students if no earlier term can be replayed.
    """
    *earlier, term = _testable_terms(transcripts)
    held_out = transcripts.term == term
    replays = Replays(transcripts, prior_courses)
    examples = replays.examples(seed)
    trial_examples = examples.take(examples.term < term)
    if not earlier or not len(trial_examples.term):
        held_out &= np.isin(transcripts.student, np.unique(transcripts.student[held_out & transcripts.graded])[::4])
        trial_examples = replays.examples(seed, without=held_out)

    catalogue = replays.catalogue(replays.known_before(term))
    watched = replays.replay(term, replays.known_before(term), held_out, _WATCHED_ROWS, seed)
    network, curves = _fit_network(trial_examples, seed, watched)
    curve = _fit_curve(network, trial_examples)
    with torch.no_grad():
        alone = network(watched.inputs)
    forecasts = curve(alone.median.mean(0).double().numpy()), alone.fail_logit.mean(0).double().numpy()
    blend = Blend.choose(trial_examples, watched, *forecasts)
    model = Forecaster(catalogue, network, curve, Calibration(), blend)
    trial = forecast_beside_results(model, transcripts, term, held_out)
    calibration = Calibration.fit(trial)
    if (early := replays.known_early(term)) is not None:
        waiting = replace(model, catalogue=replays.catalogue(early))
        stretch = Calibration.fit(forecast_beside_results(waiting, transcripts, term, held_out, ~early)).stretch
        calibration = replace(calibration, stretch=stretch | calibration.stretch)

    network, _ = _fit_network(examples, seed)
    fitted = (_fit_curve(network, examples), calibration, blend.refitted(examples), Withdrawals.fit(transcripts))
    return Training(Forecaster(replays.latest_catalogue(), network, *fitted), term, held_out, trial, curves, examples)


def without_modules(trained: Training, seed: int = 0) -> Forecaster:
    """Return the network alone, trained again with its three modules switched off."""
    network, _ = _fit_network(trained.examples, seed, modules=False)
    return replace(trained.forecaster, network=network, curve=_fit_curve(network, trained.examples), blend=Blend())


def forecast_beside_results(
    model: GradeModel, transcripts: Transcripts, term: int, cells: np.ndarray, hidden: np.ndarray | None = None
) -> pd.DataFrame:
    """Return uncalibrated forecasts for the marked cells that have a result, as they stood when `term` began."""
    calendar = transcripts.calendar
    hidden = calendar.end >= calendar.start[term] if hidden is None else hidden
    rows = uncalibrated_forecast(model, transcripts.replaying(term, hidden), term)
    rows = rows[(cells & transcripts.finished)[rows.index]]
    return rows.assign(value=transcripts.value[rows.index], failed=transcripts.failed[rows.index])


def _fit_network(
    examples: Examples, seed: int, watched: Examples | None = None, modules: bool = True
) -> tuple[Network, pd.DataFrame]:
    rows = len(examples.term)
    # Little data needs an ensemble and dropout. Much data needs neither, and would pay for them in time.
    members, hidden, dropout, batch = (8, 8, 0.2, 256) if rows < 30_000 else (2, 16, 0.04, 512)
    epochs, batch = min(max(400_000 // rows, 2), 8), min(batch, max(rows // 12, 16))
    curves = []
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = Network(members, hidden, dropout, _noise(examples), DESCRIBED, modules)
        # A term's own easiness would otherwise be learned from whichever input happens to drift with time.
        # Each intake of new students has its own, and the returning students' average out to zero.
        easiness = torch.zeros(int(examples.cohort.max()) + 1, requires_grad=True)
        returning = (examples.cohort % 2 == 0).float()
        share = examples.cohort.bincount(returning) / returning.sum().clamp(min=1)
        groups: list[dict] = [{"params": list(network.parameters())}, {"params": [easiness], "weight_decay": 0}]
        optimiser = torch.optim.AdamW(groups, weight_decay=0.2, fused=True)
        steps = epochs * -(-rows // batch)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, [_LEARNING_RATE, 0.03], steps + 1, pct_start=0.15)
        for epoch in range(1, epochs + 1):
            network.train()
            for chosen in torch.randperm(rows).split(batch):
                some = examples.take(chosen)
                optimiser.zero_grad()
                _loss(network(some.inputs, (easiness - easiness @ share)[some.cohort]), some).backward()
                optimiser.step()
                schedule.step()
            if watched is not None:
                curves.append((epoch, _error(network, examples.sample(_WATCHED_ROWS)), _error(network, watched)))
    return network.eval(), pd.DataFrame(curves, columns=["epoch", "training", "held out"])


def _noise(examples: Examples) -> float:
    """Return the usual error of the first forecast, `effects`, in deviations of the grades."""
    mean, deviation, _ = examples.inputs.scale.unbind(1)
    errors = (examples.value - mean) / deviation - effects(examples.inputs)
    return float((errors**2).nanmean().sqrt().clamp(0.2, 1.5))


def _loss(outputs: Outputs, examples: Examples) -> Tensor:
    """Add up equation 19's squared error, a pinball loss for each quantile, and cross-entropy for failing."""
    value, deviation = examples.value.nan_to_num(), examples.inputs.scale[:, 1]

    def pinball(forecast: Tensor, quantile: float) -> Tensor:
        error = (value - forecast) / deviation
        return torch.maximum(quantile * error, (quantile - 1) * error)

    tail = (1 - COVERAGE) / 2
    grade = 1.5 * ((outputs.mean - value) / deviation) ** 2
    grade = grade + 2 * pinball(outputs.median, 0.5) + pinball(outputs.low, tail) + pinball(outputs.high, 1 - tail)
    failing = binary_cross_entropy_with_logits(outputs.fail_logit, examples.failed.expand_as(outputs.fail_logit))
    return (grade * ~examples.value.isnan()).mean() + failing


def _fit_curve(network: Network, examples: Examples) -> MedianCurve:
    graded = examples.take(~examples.value.isnan()).sample(_CURVE_ROWS)
    return MedianCurve.fit(_medians(network, graded).double().numpy(), graded.value.double().numpy())


@torch.no_grad()
def _medians(network: Network, examples: Examples) -> Tensor:
    return network.eval()(examples.inputs).median.mean(0)


def _error(network: Network, examples: Examples) -> float:
    return float((_medians(network, examples).clamp(0, 1) - examples.value).abs().nanmean())
