"""Show what was published about one student on one night, and why."""

import argparse
import json

from ewmodels.cli.options import day


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("student", metavar="STUDENT")
    parser.add_argument("--as-of", metavar="DATE", type=day, help="the night (default: the student's latest)")
    parser.add_argument("--all-inputs", action="store_true", help="also the inputs that have no class median")
    parser.add_argument("--format", choices=["text", "json"], default="text", help="json has every stored value")


def execute(args: argparse.Namespace) -> None:
    from ewmodels.reports.explanation import story, tell
    from ewmodels.settings.site import load
    from ewmodels.warehouse.reader import Reader

    settings = load(args.config)
    found = story(Reader(settings), args.student.strip(), args.as_of)
    if args.format == "json":
        print(json.dumps(found | {"simulated": settings.simulated}, default=str, ensure_ascii=False, indent=2))
    else:
        print("(A simulated student.)\n" * settings.simulated + tell(found, args.all_inputs))
