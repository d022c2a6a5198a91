"""List the model versions, choose which is live, or delete one."""

import argparse
import sys

from ewmodels.cli.options import add_config
from ewmodels.modelling.kinds import KINDS
from ewmodels.serving import listings
from ewmodels.site import Site


def arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("list", help="every version, and why it did or did not go live")
    actions.add_parser("promote", help="put a version live").add_argument("version")
    actions.add_parser("delete", help="remove a version that is not live, with its weights").add_argument("version")
    rollback = actions.add_parser("rollback", help="return to the version that was live before, if any")
    rollback.add_argument("kind", nargs="?", choices=KINDS, default="risk")
    for action in actions.choices.values():
        add_config(action)


def execute(args: argparse.Namespace) -> None:
    site = Site.open(args.config)
    if args.action == "list":
        from ewmodels.cli.output import write_table

        write_table(site.stream(listings.MODELS), sys.stdout)
    elif args.action == "promote":
        site.promote(args.version)
    elif args.action == "delete":
        site.delete_model(args.version)
    else:
        site.rollback(args.kind)
