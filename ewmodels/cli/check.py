"""Say what each source holds, how well ids match, and what to fix.

It reads the sources and writes nothing. The exit code is 2 if something must be fixed first.
"""

import argparse

from ewmodels.errors import UserError
from ewmodels.site import Site


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add nothing, since this command takes no arguments."""


def execute(args: argparse.Namespace) -> int:
    findings = Site.open(args.config).check()
    print(findings)
    return UserError.exit_code if findings.blocking else 0
