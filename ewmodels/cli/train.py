"""Train a model, test it, and put it live if it passes."""

import argparse
import importlib

from ewmodels.cli.options import day, names


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=["risk", "grades"])
    parser.add_argument(
        "--as-of", metavar="DATE", type=day, help="learn from what had finished by then (default: today)"
    )
    parser.add_argument("--terms", metavar="A,B", type=names, help="learn from these terms only")


def execute(args: argparse.Namespace) -> None:
    from ewmodels.settings.site import load

    settings = load(args.config)
    from ewmodels.stages.run import open_run

    stage = importlib.import_module(f"ewmodels.stages.train_{args.kind}")
    as_of = args.as_of or settings.today()
    with open_run(settings, f"train {args.kind}", as_of) as run:
        stage.train(run, as_of, args.terms)
