"""List the model versions, or choose which is live."""

import argparse

from ewmodels.errors import UserError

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
    rollback = actions.add_parser("rollback", help="return to the version that was live before, or to the rule")
    rollback.add_argument("kind", nargs="?", choices=["risk", "grades"], default="risk")


def execute(args: argparse.Namespace) -> None:
    import sys

    from ewmodels.settings.site import load

    settings = load(args.config)
    if args.action == "list":
        from ewmodels.reports.text import write_table
        from ewmodels.warehouse.reader import Reader

        write_table(Reader(settings).stream(LISTING), sys.stdout)
        return

    from ewmodels.stages.run import open_run
    from ewmodels.warehouse import model_store

    with open_run(settings, f"models {args.action}") as run:
        versions = model_store.versions(run.warehouse)
        if args.action == "promote":
            if args.version not in [version.model_version for version in versions]:
                raise UserError(f"There is no model {args.version}. `ew models list` shows them all.")
            model_store.load(run.warehouse, args.version)
            model_store.set_live(run.warehouse, args.version, True, "Promoted by hand.")
            run.report(f"{args.version} is live.")
            return
        versions = [version for version in versions if version.kind == args.kind]
        if not (live := model_store.live(versions)):
            raise UserError(f"No {args.kind} model is live, so there is nothing to roll back.")
        model_store.set_live(run.warehouse, live.model_version, False, "Rolled back by hand.")
        before = model_store.live([version for version in versions if version is not live])
        run.report(f"Rolled back {live.model_version}. Now live: {before.model_version if before else 'the rule'}.")
