"""Load what is new in the sources, and bucket it."""

import argparse


def arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def execute(args: argparse.Namespace) -> None:
    from ewmodels.settings.site import load

    settings = load(args.config)
    from ewmodels.stages.ingest import ingest
    from ewmodels.stages.run import open_run

    with open_run(settings, "ingest") as run:
        ingest(run)
