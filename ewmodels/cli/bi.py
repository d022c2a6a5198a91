"""Write a Superset dashboard, or dbt's sources, for the copy of the tables in PostgreSQL."""

import argparse
from pathlib import Path

from ewmodels.site import Site

NEXT = {
    "superset": "In Superset, choose Dashboards, then Import, and give the database's password.",
    "dbt": "Put it in your dbt project's `models` folder.",
}


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tool", choices=NEXT)
    parser.add_argument("--out", metavar="FILE", type=Path, help="default: ewmodels-superset.zip, or sources.yml")


def execute(args: argparse.Namespace) -> None:
    print(f"Wrote {Site.open(args.config).write_bi_file(args.tool, args.out)}. {NEXT[args.tool]}")
