"""Freeze what was published about a term on one date, and export it for research."""

import argparse
import sys
from pathlib import Path

from ewmodels.cli.options import add_config, day
from ewmodels.errors import UserError

FORMATS = ("csv", "parquet", "xlsx")
GROUPS = ("department", "course_code", "course_id", "program", "adviser_id")
LISTING = """
select snapshot, term_id, as_of, row_count as rows, roster_count as roster, checksum[:12] as checksum,
       concat_ws('; ', if(backfilled, 'backfilled night', null),
                 erased_rows || ' row(s) erased, last on ' || strftime(amended_at, '%Y-%m-%d')) as note,
       array_to_string(model_versions, ', ') as models
from snapshot_register order by created_at
"""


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
    {"create": _take, "census": _take, "list": _list, "verify": _verify, "export": _export}[args.action](args)


def _take(args: argparse.Namespace) -> None:
    from ewmodels.settings.site import load

    settings = load(args.config)
    from ewmodels.stages import snapshot
    from ewmodels.stages.run import open_run

    as_of = args.as_of or settings.today()
    with open_run(settings, f"snapshot {args.action}", as_of) as run:
        if args.action == "census":
            snapshot.census(run, as_of)
        else:
            snapshot.create(run, args.name, args.term, as_of)


def _list(args: argparse.Namespace) -> None:
    from ewmodels.reports.text import write_table
    from ewmodels.settings.site import load
    from ewmodels.warehouse.reader import Reader

    write_table(Reader(load(args.config)).stream(LISTING), sys.stdout)


def _verify(args: argparse.Namespace) -> None:
    from ewmodels.reports.snapshot_export import verified
    from ewmodels.settings.site import load
    from ewmodels.warehouse.reader import Reader

    reader = Reader(load(args.config))
    for name in [args.name] if args.name else [row["snapshot"] for row in reader.records(LISTING)]:
        entry, rows = verified(reader, name)
        erased = f" Erasure has removed {entry['erased_rows']:,} more." if entry["erased_rows"] else ""
        print(f"{name}: {len(rows):,} rows match checksum {entry['checksum']}.{erased}")


def _export(args: argparse.Namespace) -> None:
    from ewmodels.reports.snapshot_export import export
    from ewmodels.settings.site import load

    settings = load(args.config)
    ending = args.out.suffix.lstrip(".").lower() if args.out and not args.out.is_dir() else ""
    form = args.format or ending or "csv"
    if form not in FORMATS or (ending in FORMATS and ending != form):
        raise UserError(f"{args.out} must end in .csv, .parquet or .xlsx, and agree with --format.")
    if args.min_cell is not None and (not args.aggregate or args.min_cell < 2):
        raise UserError("--min-cell goes with --aggregate, and is at least 2.")
    found = export(settings, args.name, args.pseudonyms, args.aggregate, args.min_cell or settings.privacy.min_cell)
    kinds = [args.name, args.aggregate and f"by-{args.aggregate}", "pseudonyms" * (args.pseudonyms is not None)]
    place = args.out or Path()
    file = place / f"{'-'.join(filter(None, kinds))}.{form}" if place.is_dir() else place
    written = found.write(file, form, args.overwrite)
    print(f"Wrote {len(found.rows):,} rows to {' with its codebook in '.join(map(str, written))}.")
