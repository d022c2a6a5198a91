"""Query the warehouse with read-only DuckDB SQL over bare table names."""

import argparse
import sys

from ewmodels.site import Site


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("query", metavar="QUERY")
    parser.add_argument("--format", choices=["table", "csv", "json"], default="table")


def execute(args: argparse.Namespace) -> None:
    from ewmodels.cli.output import write_json, write_table
    from ewmodels.text import write_csv

    write = {"table": write_table, "csv": write_csv, "json": write_json}[args.format]
    write(Site.open(args.config).stream(args.query), sys.stdout)
