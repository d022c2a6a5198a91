"""Run the third stage alone: bring the derived tables up to date."""

import argparse


def arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def execute(args: argparse.Namespace) -> None:
    from ewmodels.settings.site import load

    settings = load(args.config)
    from ewmodels.stages.publish import publish
    from ewmodels.stages.run import open_run

    with open_run(settings, "publish") as run:
        publish(run)
