"""Remove a student from every table, snapshot, old table version and the PostgreSQL copy, for good.

Running it again finishes an erasure that was interrupted.
"""

import argparse
import sys

from ewmodels.errors import UserError
from ewmodels.progress import say


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("student", metavar="STUDENT", help="the id; `-` reads it from standard input")
    parser.add_argument("--yes", action="store_true", help="do not ask first")
    parser.add_argument("--even-if-absent", action="store_true", help="go on though no table holds the id today")


def execute(args: argparse.Namespace) -> None:
    from ewmodels.reports.text import table
    from ewmodels.settings.site import load
    from ewmodels.warehouse.reader import Reader
    from ewmodels.warehouse.tables import all_tables

    settings = load(args.config)
    student = (sys.stdin.readline() if args.student == "-" else args.student).strip()
    if not student:
        raise UserError("The student's id is empty. Give it as it stands in `student_id`.")
    reader = Reader(settings)
    if not args.yes:
        names = [name for name, declared in all_tables().items() if "student_id" in declared.names]
        counts = [reader.records(f"select count(*) n from {name} where student_id = ?", [student]) for name in names]
        found = [(name, count[0]["n"]) for name, count in zip(names, counts, strict=True) if count[0]["n"]]
        say(table(["table", "rows"], found) if found else "No table has that id as a `student_id`.")
        if not sys.stdin.isatty():
            raise UserError("Nothing was erased. Erasure cannot be undone; give --yes to go ahead.")
        say("Erasure cannot be undone. Type `erase` to go ahead:")
        if sys.stdin.readline().strip() != "erase":
            raise UserError("Nothing was erased.")

    from ewmodels.stages.erase import erase
    from ewmodels.stages.run import open_run

    with open_run(settings, "erase") as run:
        erase(run, student, args.even_if_absent)
