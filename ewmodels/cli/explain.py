"""Show what was published about one student on one night, and why."""

import argparse
import json

from ewmodels.cli.options import day
from ewmodels.site import Site


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("student", metavar="STUDENT")
    parser.add_argument("--as-of", metavar="DATE", type=day, help="the night (default: the student's latest)")
    parser.add_argument("--details", action="store_true", help="add each score's factors, path, inputs and model")
    parser.add_argument("--all-inputs", action="store_true", help="the same, with the inputs that have no class median")
    parser.add_argument("--format", choices=["text", "json"], default="text", help="json has every stored value")


def execute(args: argparse.Namespace) -> None:
    from ewmodels.serving.reports.story import story

    found = Site.open(args.config).explain(args.student, args.as_of)
    if args.format == "json":
        print(json.dumps(found, default=str, ensure_ascii=False, indent=2))
    else:
        print(story(found, args.details or args.all_inputs, args.all_inputs))
