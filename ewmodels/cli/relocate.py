"""Repair a warehouse whose folder was moved or copied. The original of a copy is left alone."""

import argparse

from ewmodels.site import Site


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add nothing, since this command takes no arguments."""


def execute(args: argparse.Namespace) -> None:
    if moved := Site.open(args.config).relocate():
        print(f"Relocated {moved.tables} tables from {moved.old_folder} to {moved.new_folder}.")
    else:
        print("Nothing to relocate: this site has no embedded warehouse that has moved.")
