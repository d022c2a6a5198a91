"""CR-NODE against the paper's equations, worked again here in numpy or by hand."""

import math

import numpy as np
import pytest
import torch

from ewmodels.risk.crnode.network import CRNode, OrderedCRNode, total_loss
from ewmodels.risk.crnode.scaling import Scaling
from ewmodels.risk.crnode.sequence import observations
from ewmodels.risk.crnode.steps import CHANNELS, STEPS, steps
from tests.risk.rows import entry, random_rows, with_sequences


def test_the_papers_inputs_give_the_papers_parameter_count():
    scaling = Scaling.fit(random_rows(50)[0], "paper")
    assert sum(parameter.numel() for parameter in CRNode(len(scaling.names)).parameters()) == 39_395


@pytest.mark.parametrize("push", [0, 40], ids=["plain", "past the clamp"])
def test_forward_pass_follows_algorithm_1(push):
    torch.manual_seed(0)
    network = CRNode(11).eval()
    network.dynamics[2].bias.data += push
    weights = {name: value.double().numpy() for name, value in network.state_dict().items()}
    observed, static = torch.randn(1, 5, 6), torch.randn(1, 11)

    def layer(name, x):
        return weights[f"{name}.weight"] @ x + weights[f"{name}.bias"]

    def relu(x):
        return np.maximum(x, 0)

    z = sum(np.tanh(layer("encoder", step)) for step in observed[0, :3].numpy()) / (3 + 1e-8)
    for _ in range(2):
        z = z + 0.5 * layer("dynamics.2", np.tanh(layer("dynamics.0", z.clip(-10, 10))))
    combined = np.concatenate([z, relu(layer("static_encoder", static[0].numpy()))])
    classes = layer("classifier.6", relu(layer("classifier.3", relu(layer("classifier.0", combined)))))
    risk = layer("risk_output.4", relu(layer("risk_output.2", relu(layer("risk_input", combined)))))

    found = network(observed, torch.tensor([[1.0, 1, 1, 0, 0]]), static)
    np.testing.assert_allclose(found[0][0].detach(), classes, atol=1e-4)
    np.testing.assert_allclose(found[1].detach(), risk, atol=1e-4)


def test_loss_is_focal_plus_half_the_risk_heads():
    # Both rows are given a 3 in 4 chance of failing by the classifier, and an even one by the risk head.
    classes = torch.tensor([[math.log(3), 0.0]] * 2)
    focal = (-1.3 * 0.25**1.5 * math.log(0.75) - 0.85 * 0.75**1.5 * math.log(0.25)) / 2
    assert total_loss(classes, torch.zeros(2), torch.tensor([True, False])) == pytest.approx(focal + 0.5 * math.log(2))


def test_entries_of_one_window_make_one_observation():
    first = [entry(window=2, scored=1, score=5000), entry(window=2, scored=1, score=9000), entry(window=2, late=1)]
    values, mask = observations(
        with_sequences([*first, entry(window=5, views=7, messages=2)], [], [entry(window=5, views=1)])
    )
    assert values[0, :2].tolist() == [[0, 70, 1, 0, 8, 0], [7, 0, 0, 2, 20, 12]]
    assert values[2, 0].tolist() == [1, 0, 0, 0, 20, 0]
    assert mask.sum(1).tolist() == [2, 0, 1]


def test_a_long_sequence_is_interpolated_to_60_steps():
    windows, views = np.arange(100) * 3, np.arange(100) ** 2 % 17
    values, mask = observations(
        with_sequences([entry(window=int(w), views=int(v)) for w, v in zip(windows, views, strict=True)])
    )
    assert mask.all()
    np.testing.assert_allclose(values[0, :, 0], np.interp(np.linspace(0, 99, 60), np.arange(100), views), atol=1e-3)
    np.testing.assert_allclose(values[0, :, 4], np.linspace(0, 99 * 12, 60), atol=1e-2)


def test_the_papers_inputs_are_z_scored_on_the_training_rows():
    rows, _ = random_rows(200)
    scaling, missing = Scaling.fit(rows[:100], "paper"), rows.column("num_missing")
    scaled = scaling.static(rows)[:, scaling.names.index("num_missing")]
    np.testing.assert_allclose(scaled, (missing - missing[:100].mean()) / missing[:100].std(), atol=1e-4)


def on_day(day, days_silent, *sequences):
    return with_sequences(*sequences).with_column("day_of_course", day).with_column("days_silent", days_silent)


def test_the_steps_hold_the_latest_windows_singly_and_the_older_ones_together():
    found = steps(on_day(40, 0, [entry(window=6 * day + 2, views=day + 1) for day in range(40)], []))
    windows, views = (found[0, :, CHANNELS.index(name)] for name in ("windows", "views"))
    np.testing.assert_allclose(np.expm1(windows), [16, 11, 5, 3, 2, 1, 1, 1], rtol=1e-5)
    np.testing.assert_allclose(np.expm1(2 * views)[-4:], [36 + 37, 38, 39, 40], rtol=1e-5)
    assert not found[1].any()


def test_a_break_does_not_age_the_last_activity():
    clicks, age = [entry(window=6 * 9 + 3, views=5)], CHANNELS.index("age")
    before, after_a_break, after_silence = (
        steps(on_day(*day, clicks))[0, -1, age] for day in ((10, 0), (19, 0), (19, 9))
    )
    assert before == after_a_break == pytest.approx(math.log1p(0.5))
    assert after_silence == pytest.approx(math.log1p(9.5))


def test_the_ordered_state_takes_one_euler_step_for_each_step_in_turn():
    torch.manual_seed(0)
    network, observed = OrderedCRNode(3).eval(), torch.rand(1, STEPS, len(CHANNELS))
    with torch.no_grad():
        encoded, state = network.encoder(observed)[0], torch.zeros(48)
        for step in encoded:
            rate, target = (step[:96] + network.dynamics(state)).sigmoid().chunk(2)
            state = state + rate * (2 * target - 1 - state / 2)
        sizes = observed[0, :, 1].expm1()
        state += sizes @ (2 * (encoded[:, 96:] / 2).tanh()) / sizes.sum()
        np.testing.assert_allclose(network.final_state(observed, torch.ones(1, 1))[0], state, atol=1e-5)
        assert not torch.allclose(network.final_state(observed.flip(1), torch.ones(1, 1))[0], state, atol=1e-2)
