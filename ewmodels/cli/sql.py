"""Query the warehouse with read-only DuckDB SQL over bare table names."""

import argparse
import sys


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("query", metavar="QUERY")
    parser.add_argument("--format", choices=["table", "csv", "json"], default="table")


def execute(args: argparse.Namespace) -> None:
    from ewmodels.reports import text
    from ewmodels.settings.site import load
    from ewmodels.warehouse.reader import Reader

    reader = Reader(load(args.config))
    write = {"table": text.write_table, "csv": text.write_csv, "json": text.write_json}[args.format]
    write(reader.stream(args.query), sys.stdout)
