"""Run the second stage alone: score what has been ingested."""

import argparse

from ewmodels.cli.options import add_nights


def arguments(parser: argparse.ArgumentParser) -> None:
    add_nights(parser)


def execute(args: argparse.Namespace) -> None:
    from ewmodels.settings.site import load

    settings = load(args.config)
    from ewmodels.stages.forecast import refresh_or_warn
    from ewmodels.stages.nights import nights_between
    from ewmodels.stages.run import open_run
    from ewmodels.stages.score import score

    nights = nights_between(settings, args.as_of, args.until)
    with open_run(settings, "score", nights[-1]) as run:
        score(run, nights, args.replace)
        refresh_or_warn(run, nights[-1], args.replace)
