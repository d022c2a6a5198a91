"""Check Java and fetch the JARs now, rather than at the first run."""

import argparse


def arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def execute(args: argparse.Namespace) -> None:
    from ewmodels.runtime.jars import jars
    from ewmodels.runtime.java import java_home

    print(f"Java: {java_home()}")
    print(f"JARs: {jars()[0].parent}")
