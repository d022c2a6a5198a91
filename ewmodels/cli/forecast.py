"""Forecast the grade of every registration in a term."""

import argparse

from ewmodels.cli.options import day


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--term", metavar="TERM", help="default: the coming term, if its inputs have changed")
    parser.add_argument(
        "--as-of", metavar="DATE", type=day, help="default: today or the term's start, whichever is earlier"
    )


def execute(args: argparse.Namespace) -> None:
    from ewmodels.settings.site import load

    settings = load(args.config)
    from ewmodels.stages.forecast import forecast, refresh
    from ewmodels.stages.run import open_run

    with open_run(settings, "forecast", args.as_of) as run:
        if args.term:
            forecast(run, args.term, args.as_of)
        elif not refresh(run, args.as_of or settings.today()):
            run.report("Nothing to forecast: no coming term has new registrations or grades. --term names a term.")
