"""Simulates terms of advising with a known effect, and counts how often the 95% intervals of `ew impact` hold it.

python -m benchmarks.impact [--advisers N] [--seeds N]

The students are simulated, so this tests the method and says nothing of what real contacts do. The lists and the
estimates are the product's own.
"""

import argparse
from datetime import date, timedelta

import numpy as np
import pandas as pd

from ewmodels.modelling.calibration import sigmoid
from ewmodels.serving.impact.effects import estimate_effects
from ewmodels.serving.worklist.places import Places
from ewmodels.settings.worklist import WorklistSettings

CASELOAD, WEEKS, FLAGGED_FROM = 300, 6, 0.35


def simulated_term(advisers: int, effect: float, lottery: bool, seed: int) -> tuple[pd.DataFrame, float]:
    """Return the draws, as `ew impact` reads them, and the raw gap between the flagged who were reached and the rest.

    Being reached changes the chance of failing by `effect`. Students in trouble that the score cannot see answer less
    often, and advisers also ring a few of them who are on no list.
    """
    random, count = np.random.default_rng(seed), advisers * CASELOAD
    seen, unseen = random.normal(-0.5, 1.3, count), random.normal(0, 1, count)
    answers, reached, flagged = sigmoid(0.8 - 0.8 * unseen), np.zeros(count, bool), np.zeros(count, bool)
    settings, rows = WorklistSettings(lottery=lottery), []
    for week in range(WEEKS):
        seen += random.normal(0, 0.5, count)
        risk, night = sigmoid(seen), date(2025, 9, 1) + timedelta(7 * week)
        priority = risk + 0.1 * random.random(count)
        flagged |= risk >= FLAGGED_FROM
        called = random.random(count) < 0.02 * (unseen > 1)
        for adviser, own in enumerate(np.arange(count).reshape(advisers, CASELOAD)):
            own = own[(risk[own] >= FLAGGED_FROM) & ~reached[own]]
            places = Places(settings, seed)
            for drawn in places.fill(night, own[np.argsort(-priority[own])].astype(str).tolist()):
                n = int(drawn.student_id)
                rows.append((n, week * advisers + adviser, drawn.listed, drawn.chance, priority[n], risk[n]))
            called[list(map(int, places.listed_on))] = True
        reached |= called & (random.random(count) < answers)
    # The chance leaves room for the effect, so that the effect is the same for every student.
    failed = random.random(count) < 0.25 + 0.7 * sigmoid(seen + unseen) + effect * reached
    draws = pd.DataFrame(rows, columns=["student_id", "draw", "listed", "chance", "priority", "risk"])
    raw = failed[flagged & reached].mean() - failed[flagged & ~reached].mean()
    return draws.assign(failed=failed[draws["student_id"]], reached=reached[draws["student_id"]]), raw


def coverage(advisers: int, effect: float, lottery: bool, seeds: int) -> dict[str, float]:
    terms = [simulated_term(advisers, effect, lottery, seed) for seed in range(seeds)]
    found = [estimate_effects(draws) for draws, _ in terms]
    contacts = pd.DataFrame([e.contact_on_failing for e in found if e.contact_on_failing], columns=["x", "low", "high"])
    places = [e.place_on_failing for e in found if e.place_on_failing]
    return {
        "estimated": len(contacts),
        "covered": ((contacts["low"] <= effect) & (effect <= contacts["high"])).sum(),
        "mean estimate": contacts["x"].mean(),
        "median half-width": (contacts["high"] - contacts["low"]).median() / 2,
        "a place's interval holds zero": sum(low <= 0 <= high for _, low, high in places),
        "raw gap": np.mean([raw for _, raw in terms]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--advisers", type=int, default=60)
    parser.add_argument("--seeds", type=int, default=100)
    args = parser.parse_args()
    found = {
        ("lottery" if lottery else "edge", effect): coverage(args.advisers, effect, lottery, args.seeds)
        for lottery in (False, True)
        for effect in (0, -0.2)
    }
    print(pd.DataFrame.from_dict(found, "index").round(3).to_string())


if __name__ == "__main__":
    main()
