"""Say what each source holds, how well ids match, and what to fix.

It reads the sources and writes nothing. The exit code is 2 if something must be fixed first.
"""

import argparse

from ewmodels.errors import UserError


def arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def execute(args: argparse.Namespace) -> int:
    from ewmodels.settings.site import load

    settings = load(args.config)
    from ewmodels.progress import step
    from ewmodels.runtime import session
    from ewmodels.stages.check import survey

    spark = session.start(settings)
    with step("read the sources"):
        findings = survey(settings, spark)
    print(findings)
    return UserError.exit_code if findings.blocking else 0
