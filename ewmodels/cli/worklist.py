"""Show whom each adviser should contact this week, or write each list as a file."""

import argparse
from pathlib import Path

from ewmodels.cli.options import day
from ewmodels.site import Site


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--adviser", metavar="ID", help="default: every adviser")
    parser.add_argument("--as-of", metavar="DATE", type=day, help="the published night (default: the latest)")
    parser.add_argument("--out", metavar="DIR", type=Path, help="write a file for each adviser in this folder")
    parser.add_argument(
        "--format", choices=("xlsx", "csv"), help="of those files; with no --out, they go in worklists/"
    )


def execute(args: argparse.Namespace) -> None:
    site = Site.open(args.config)
    if args.out or args.format:
        export = site.export_worklists(args.out, args.adviser, args.as_of, args.format)
        print(f"Wrote {len(export.files):,} list(s), with {export.rows:,} student(s) in all.", *export.files, sep="\n")
    else:
        print(
            "These students are simulated.\n\n" * site.settings.simulated + str(site.worklist(args.adviser, args.as_of))
        )
