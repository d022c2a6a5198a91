"""Test a model forward against its baselines, and write its model card."""

import argparse
from pathlib import Path

from ewmodels.modelling.kinds import KINDS
from ewmodels.site import Site


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("--test-term", metavar="TERM", required=True)
    parser.add_argument("--terms", metavar="A,B", help="train on these (default: all finished before it)")
    parser.add_argument("--out", metavar="FILE", type=Path, help="the card (default: reports/backtest-KIND-TERM.html)")


def execute(args: argparse.Namespace) -> None:
    Site.open(args.config).backtest(args.kind, args.test_term, args.terms, args.out)
