"""Freeze what was published about a term on one date, and export it for research."""

import argparse
import sys
from pathlib import Path

from ewmodels.cli.options import add_config, day
from ewmodels.serving import listings
from ewmodels.site import Site

FORMATS = ("csv", "parquet", "xlsx")
GROUPS = ("department", "course_code", "course_id", "program", "adviser_id")


def arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    create = actions.add_parser("create", help="copy a published night under a new name")
    create.add_argument("name", metavar="NAME")
    create.add_argument("--term", required=True)
    create.add_argument("--as-of", metavar="DATE", type=day, required=True, help="the published night")
    census = actions.add_parser("census", help="take census-TERM for each term whose census date has come")
    census.add_argument("--as-of", metavar="DATE", type=day, help="default: today")
    actions.add_parser("list", help="every snapshot")
    verify = actions.add_parser("verify", help="compare snapshots with their checksums")
    verify.add_argument("name", metavar="NAME", nargs="?", help="default: all")
    export = actions.add_parser("export", help="write a snapshot to a file, with a codebook")
    export.add_argument("name", metavar="NAME")
    export.add_argument("--out", metavar="FILE", type=Path, help="default: NAME.FORMAT")
    export.add_argument("--format", choices=FORMATS, help="default: the ending of --out, else csv")
    export.add_argument("--overwrite", action="store_true", help="replace the file if it exists")
    export.add_argument(
        "--pseudonyms", metavar="STUDY", nargs="?", const="", help="replace ids; two studies' pseudonyms do not match"
    )
    export.add_argument("--aggregate", choices=GROUPS, help="counts by this, with small cells suppressed")
    export.add_argument(
        "--min-cell", metavar="N", type=int, help="the fewest students shown (default: privacy.min_cell)"
    )
    for action in actions.choices.values():
        add_config(action)


def execute(args: argparse.Namespace) -> None:
    site = Site.open(args.config)
    match args.action:
        case "create":
            site.create_snapshot(args.name, args.term, args.as_of)
        case "census":
            site.take_census(args.as_of)
        case "list":
            from ewmodels.cli.output import write_table

            write_table(site.stream(listings.SNAPSHOTS), sys.stdout)
        case "verify":
            for found in map(site.verify_snapshot, [args.name] if args.name else site.snapshots()["snapshot"]):
                erased = f" Erasure has removed {found.erased_rows:,} more." if found.erased_rows else ""
                print(f"{found.name}: {found.rows:,} rows match checksum {found.checksum}.{erased}")
        case "export":
            names = ("format", "overwrite", "pseudonyms", "aggregate", "min_cell")
            export = site.export_snapshot(args.name, args.out, **{name: getattr(args, name) for name in names})
            print(f"Wrote {export.rows:,} rows to {' with its codebook in '.join(map(str, export.files))}.")
