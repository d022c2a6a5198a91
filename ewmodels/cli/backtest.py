"""Test a model forward against its baselines, and write its model card."""

import argparse
import importlib
from pathlib import Path

from ewmodels.cli.options import names


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=["risk", "grades"])
    parser.add_argument("--test-term", metavar="TERM", required=True)
    parser.add_argument("--terms", metavar="A,B", type=names, help="train on these (default: all finished before it)")
    parser.add_argument("--out", metavar="FILE", type=Path, help="the card (default: reports/backtest-KIND-TERM.html)")


def execute(args: argparse.Namespace) -> None:
    from ewmodels.settings.site import load

    settings = load(args.config)
    from ewmodels.stages.run import open_run

    stage = importlib.import_module(f"ewmodels.stages.backtest_{args.kind}")
    card = args.out or settings.report_file(f"backtest-{args.kind}-{args.test_term}")
    with open_run(settings, f"backtest {args.kind}") as run:
        stage.backtest(run, args.test_term, args.terms, card)
