"""List the model versions, or choose which is live."""

import argparse

from ewmodels.cli.options import add_config

LISTING = """
select model_version,
       case when promoted_at = max(promoted_at) over (partition by kind) then 'live'
            when promoted_at is not null then 'superseded' else 'candidate' end as status,
       outcomes_through, array_to_string(terms, ',') as terms, strftime(trained_at, '%Y-%m-%d %H:%M') as trained, note
from models order by kind desc, trained_at
"""


def arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("list", help="every version, and why it did or did not go live")
    actions.add_parser("promote", help="put a version live").add_argument("version")
    rollback = actions.add_parser("rollback", help="return to the version that was live before, if any")
    rollback.add_argument("kind", nargs="?", choices=["risk", "grades"], default="risk")
    for action in actions.choices.values():
        add_config(action)


def execute(args: argparse.Namespace) -> None:
    import sys

    from ewmodels.settings.site import load

    settings = load(args.config)
    if args.action == "list":
        from ewmodels.reports.text import write_table
        from ewmodels.warehouse.reader import Reader

        write_table(Reader(settings).stream(LISTING), sys.stdout)
        return

    from ewmodels.stages.promotion import promote, roll_back
    from ewmodels.stages.run import open_run

    with open_run(settings, f"models {args.action}") as run:
        if args.action == "promote":
            promote(run, args.version)
        else:
            roll_back(run, args.kind)
