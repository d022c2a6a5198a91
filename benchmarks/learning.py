"""Measures on a site's real outcomes what the starter, the ordered ODE and more training rows each add.

python -m benchmarks.learning SITE --terms A,B --test-terms C,D --days 7,14 [--curve]
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from pyspark.sql import functions as F

from ewmodels.modelling.harness import Backtest
from ewmodels.risk import contenders, past_terms
from ewmodels.risk.contributions import explain
from ewmodels.risk.crnode.model import RiskModel
from ewmodels.risk.crnode.training import Design, train
from ewmodels.risk.data import RiskData
from ewmodels.risk.examples import LabelledExamples
from ewmodels.risk.features.cuts import weekly_cuts
from ewmodels.runs.run import open_run
from ewmodels.runtime import session
from ewmodels.settings.site import load

SAMPLES = {100: 5, 1_000: 2, 10_000: 1}
"""Each size of the learning curve, with how many random samples of it are averaged."""
EXPLAINED_ROWS = 5000


def fit(examples: LabelledExamples, design: Design, seed: int = 42) -> RiskModel:
    return train(examples.rows, examples.column("failed"), examples.column("student"), design, seed)


def figures(test: LabelledExamples, forecast: pd.DataFrame) -> dict[str, float]:
    by_day = Backtest(test.about, {"": forecast}).metrics("day", draws=0).groupby("metric")["value"]
    return {"mean AUC": by_day.mean()["auc"], "worst calibration error": by_day.max()["ece"]}


def emptied(examples: LabelledExamples) -> LabelledExamples:
    rows, typical = (
        replace(r, entries=r.entries[:0], lengths=0 * r.lengths) for r in (examples.rows, examples.typical)
    )
    return replace(examples, rows=rows, typical=typical)


def ablation(past: LabelledExamples, test: LabelledExamples, starter: RiskModel) -> pd.DataFrame:
    found = {
        "the rule": figures(test, contenders.forecast_by_rule(test)),
        "the starter": figures(test, contenders.forecast_by_starter(starter, test)),
    }
    for name, design, learned, tested in (
        ("from the starter, ordered", Design(start=starter), past, test),
        ("from nothing, ordered", Design(), past, test),
        ("from nothing, a mean over the windows", Design(ordered=False), past, test),
        ("from nothing, sequences emptied", Design(), emptied(past), emptied(test)),
    ):
        started = time.thread_time()
        model = fit(learned, design)
        fitted, some = time.thread_time(), tested.where(tested.about.index < EXPLAINED_ROWS)
        explain(model, some.rows, some.typical, some.column("classmate"))
        costs = {"training seconds": fitted - started, "scoring seconds": time.thread_time() - fitted}
        found[name] = figures(tested, contenders.forecast_by_model(model, tested)) | costs
    return pd.DataFrame(found).T


def learning_curve(past: LabelledExamples, test: LabelledExamples, starter: RiskModel) -> pd.DataFrame:
    """Return the mean AUC by training size. Enrolments are sampled after their classes' inputs are computed."""
    enrollments, rows = past.about["enrollment"].unique(), []
    for size, samples in SAMPLES.items():
        for seed in range(samples):
            chosen = np.random.default_rng(seed).permutation(enrollments)[:size]
            sample = past.where(past.about["enrollment"].isin(chosen))
            for name, start in (("from nothing", None), ("from the starter", starter)):
                forecast = contenders.forecast_by_model(fit(sample, Design(start=start), seed), test)
                rows.append({"enrollments": len(chosen), "start": name, **figures(test, forecast)})
    return pd.DataFrame(rows).pivot_table("mean AUC", "start", "enrollments")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", type=Path)
    for option in ("--terms", "--test-terms", "--days"):
        parser.add_argument(option, required=True, type=lambda text: text.split(","))
    parser.add_argument("--curve", action="store_true", help="add the learning curve")
    args = parser.parse_args()
    settings = load(args.site)
    with open_run(settings, "benchmark") as run:
        data = RiskData(run)
        if not (starter := contenders.usable_starter(data.calendar, args.terms)):
            parser.error("the starter has learned from terms of this site that --terms leaves out")
        labels = data.labels(settings.today())
        past = past_terms.training_examples(data, labels, args.terms, settings.risk)
        cuts = weekly_cuts(past_terms.labelled_courses(data, labels, args.test_terms))
        cuts = cuts.where(F.datediff("as_of", "start_date").isin(list(map(int, args.days))))
        test = past_terms.collect(data, data.sized(cuts), labels)
    session.stop()
    test = contenders.with_rates_of(past, test)
    for measure in (ablation, learning_curve)[: 1 + args.curve]:
        print(measure(past, test, starter).round(4).to_string(), flush=True)


if __name__ == "__main__":
    main()
