"""Give a finished term's account: who was caught, how early, who was reached, and what it changed."""

import argparse
from pathlib import Path

from ewmodels.site import Site


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--term", required=True)
    parser.add_argument("--out", metavar="FILE", type=Path, help="the report (default: reports/impact-TERM.html)")


def execute(args: argparse.Namespace) -> None:
    print(f"\n{Site.open(args.config).impact(args.term, args.out).text}")
