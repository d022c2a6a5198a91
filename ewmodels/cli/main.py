"""Parses the command line and turns failures into one message and an exit code.

A command is a module here with a docstring, `arguments(parser)` and `execute(args)`. It calls `Site`, and imports
anything heavy inside `execute`, so that `ew --help` stays instant.
"""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from ewmodels.cli.messages import showing_messages
from ewmodels.cli.options import add_config
from ewmodels.errors import UserError
from ewmodels.progress import log

COMMANDS = (
    "demo init check ingest train run score publish forecast backtest models "
    "worklist sql explain report impact status snapshot bi erase maintain relocate dags setup"
)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ew", description="Early-warning scores for a university's data warehouse.")
    add_config(parser)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS.split():
        module = importlib.import_module(f"ewmodels.cli.{name}")
        about = module.__doc__ or ""
        command = commands.add_parser(name, help=about.splitlines()[0], description=about)
        add_config(command)
        command.set_defaults(execute=module.execute)
        module.arguments(command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv, argparse.Namespace(config=None))
    with showing_messages():
        return _execute(args)


def _execute(args: argparse.Namespace) -> int:
    try:
        return args.execute(args) or 0
    except UserError as error:
        log.error(str(error))
        return error.exit_code
    except KeyboardInterrupt:
        log.info("Interrupted. Every table is whole; run the command again to finish.")
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if os.environ.get("EW_DEBUG"):
            raise
        from ewmodels.runtime.faults import describe

        log.error(f"{describe(error)} Every table is whole. EW_DEBUG=1 shows the trace, which may quote student data.")
        return 1
