"""Show freshness, what became of the rows and the roster, and the last runs.

The exit code is 5 when the tables are stale.
"""

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ewmodels.cli.options import day
from ewmodels.site import Site

if TYPE_CHECKING:
    from ewmodels.serving.status import Status

STALE = 5
MOST_NAMED = 5


def arguments(parser: argparse.ArgumentParser) -> None:
    due = "the night to expect (default: today's from `nights.due_by` on, before that yesterday's)"
    parser.add_argument("--as-of", metavar="DATE", type=day, help=due)


def execute(args: argparse.Namespace) -> int:
    found = Site.open(args.config).status(args.as_of)
    print(*_lines(found), sep="\n")
    return STALE if found.stale else 0


def _lines(found: Status) -> Iterator[str]:
    from ewmodels.text import printable, table

    if found.published is None:
        yield "STALE: no night has been published. Run `ew run`."
    elif found.stale:
        yield f"STALE: the tables are as of {found.published}, and {found.expected} is due."
    else:
        yield f"Fresh: the tables are as of {found.published}."
    if found.scored != found.published:
        yield f"{found.scored} is scored but not published. Run `ew publish`."
    if found.runs and found.runs[0]["status"] == "unfinished":
        yield f"The last `{found.runs[0]['command']}` has not finished: it is still going, or it was killed."
    yield ""
    yield f"Current       {found.enrollments:,} enrolments, {found.flagged:,} at risk"
    yield f"Logs through  {found.logs_through or 'none loaded'}"
    yield f"Live models   {', '.join(model['model_version'] for model in found.models) or 'none'}"
    for warning in found.warnings:
        yield f"Warning       {warning['suite']}: expected that {printable(warning['description'])}"
    if failure := found.last_failure:
        since = "it has succeeded since" if failure["overcome"] else "it has not succeeded since"
        yield f"Last failure  `{failure['command']}` at {failure['finished']}; {since}"
        yield f"              {printable(failure['message'])}"
    else:
        yield "Last failure  none"
    if found.unread:
        more = f" and {len(found.unread) - MOST_NAMED:,} more" * (len(found.unread) > MOST_NAMED)
        yield f"Not read      {printable(', '.join(found.unread[:MOST_NAMED]))}{more}; `file_counts` says why"
    for title, rows in (
        ("Rows of the sources; `file_counts` has each file's", found.files),
        ("The roster on the newest night; `roster_counts` has each night's", found.roster),
        ("Rows that match no enrolment; `unmatched_ids` has each course's", found.unmatched),
        ("The last runs", found.runs),
    ):
        if rows:
            yield f"\n{title}\n" + table(list(rows[0]), [list(row.values()) for row in rows])
