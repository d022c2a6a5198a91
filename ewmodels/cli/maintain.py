"""Apply the retention settings, compact small files and expire old table versions."""

import argparse


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="only say which rows retention would delete")


def execute(args: argparse.Namespace) -> None:
    from ewmodels.settings.site import load

    settings = load(args.config)
    from ewmodels.stages.maintain import maintain
    from ewmodels.stages.run import open_run

    with open_run(settings, "maintain") as run:
        maintain(run, args.dry_run)
