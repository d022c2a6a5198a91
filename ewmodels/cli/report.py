"""Write a term's report as one HTML page: who is newly at risk and why, trends, freshness and data quality."""

import argparse
from pathlib import Path

from ewmodels.cli.options import day
from ewmodels.site import Site


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--term", help="default: the one with most enrolments that night")
    parser.add_argument("--as-of", metavar="DATE", type=day, help="the published night (default: the latest)")
    parser.add_argument("--adviser", metavar="ID", help="name only this adviser's students")
    parser.add_argument("--out", metavar="FILE", type=Path, help="default: reports/TERM.html, beside ew.toml")


def execute(args: argparse.Namespace) -> None:
    report = Site.open(args.config).report(args.term, args.as_of, args.adviser, args.out)
    print(f"Wrote the report on {report.term_id} as of {report.as_of} to {report.file}")
