"""Check Java and fetch the JARs now, rather than at the first run."""

import argparse
import os
from pathlib import Path


def arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def execute(args: argparse.Namespace) -> None:
    from ewmodels.runtime.jars import jars
    from ewmodels.runtime.java import java_home
    from ewmodels.settings.site import load

    print(f"Java: {java_home()}")
    in_a_site = args.config or os.environ.get("EW_CONFIG") or Path("ew.toml").exists()
    print(f"JARs: {jars(load(args.config).warehouse if in_a_site else None)[0].parent}")
