"""Repair a warehouse whose folder was moved or copied. The original of a copy is left alone."""

import argparse


def arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def execute(args: argparse.Namespace) -> None:
    from ewmodels.settings.site import load
    from ewmodels.warehouse.catalog import made_in
    from ewmodels.warehouse.lock import write_lock
    from ewmodels.warehouse.relocation import relocate

    settings = load(args.config).warehouse
    if (home := made_in(settings)) in (None, settings.path):
        print("Nothing to relocate: this site has no embedded warehouse that has moved.")
        return
    with write_lock(settings):
        print(f"Relocated {relocate(settings)} tables from {home} to {settings.path}.")
