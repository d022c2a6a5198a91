"""Write a term's report as one HTML page: who is newly at risk and why, trends, freshness and data quality."""

import argparse
from pathlib import Path

from ewmodels.cli.options import day


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--term", help="default: the one with most enrolments that night")
    parser.add_argument("--as-of", metavar="DATE", type=day, help="the published night (default: the latest)")
    parser.add_argument("--adviser", metavar="ID", help="name only this adviser's students")
    parser.add_argument("--out", metavar="FILE", type=Path, help="default: reports/TERM.html, beside ew.toml")


def execute(args: argparse.Namespace) -> None:
    from ewmodels.reports.term_report import gather, write
    from ewmodels.settings.site import load

    settings = load(args.config)
    report = gather(settings, args.term, args.as_of, args.adviser)
    file = args.out or settings.report_file("-".join(filter(None, [report["term_id"], args.adviser])))
    write(report, file)
    print(f"Wrote the report on {report['term_id']} as of {report['as_of']} to {file}")
