"""Remove a student from every table, snapshot, old table version and the PostgreSQL copy, for good.

Running it again finishes an erasure that was interrupted.
"""

import argparse
import sys

from ewmodels.errors import UserError
from ewmodels.progress import log
from ewmodels.site import Site

BEYOND_REACH = """Beyond the reach of this command:
  - the source exports and systems (the student is kept out whenever they are read again)
  - exported snapshots, HTML reports, and the extracts and caches of BI tools
  - trained weights, which hold no id: train again, then remove the old ones with `ew models delete`
  - backups, and PostgreSQL's write-ahead log and free space until it reuses them
Course and department totals that were already published still count the student."""


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("student", metavar="STUDENT", help="the id; `-` reads it from standard input")
    parser.add_argument("--yes", action="store_true", help="do not ask first")
    parser.add_argument("--even-if-absent", action="store_true", help="go on though no table holds the id today")


def execute(args: argparse.Namespace) -> None:
    site = Site.open(args.config)
    student = (sys.stdin.readline() if args.student == "-" else args.student).strip()
    if student and not args.yes:
        _ask_first(site, student)
    site.erase(student, args.even_if_absent)
    print(BEYOND_REACH)


def _ask_first(site: Site, student: str) -> None:
    from ewmodels.privacy.person import ids_of
    from ewmodels.text import table
    from ewmodels.warehouse.declaration import all_tables

    ids = [value for kind, value in ids_of(site.settings, student, erased_before=False) if kind != "lms_user"]
    names = sorted(name for name, declared in all_tables().items() if "student_id" in declared.names)
    counts = " union all ".join(
        f"select '{name}', count(*) as n from {name} where student_id in (from ids)" for name in names
    )
    found = (
        site.sql(f"with ids as (select unnest(?)) from ({counts}) where n > 0 order by 1", [ids]).to_numpy().tolist()
    )
    log.info(table(["table", "rows"], found) if found else "No table has that id as a `student_id`.")
    if not sys.stdin.isatty():
        raise UserError("Nothing was erased. Erasure cannot be undone; give --yes to go ahead.")
    log.info("Erasure cannot be undone. Type `erase` to go ahead:")
    if sys.stdin.readline().strip() != "erase":
        raise UserError("Nothing was erased.")
