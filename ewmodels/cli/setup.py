"""Check Java, fetch the JARs, and prepare Spark to start faster."""

import argparse
import contextlib
import logging
import os
import tempfile
from pathlib import Path

from ewmodels.progress import log
from ewmodels.site import Site


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add nothing, since this command takes no arguments."""


def execute(args: argparse.Namespace) -> None:
    from ewmodels.runtime.conf import class_archive, driver_class_path, driver_java
    from ewmodels.runtime.jars import jars
    from ewmodels.runtime.java import VERSION
    from ewmodels.settings.site import load, parse

    has_site = args.config or os.environ.get("EW_CONFIG") or Path("ew.toml").exists()
    settings = load(args.config) if has_site else parse({}, Path("ew.toml").resolve())
    java = driver_java(settings.spark.master)
    print(f"Java: {java.home}")
    print(f"JARs: {jars(settings.warehouse)[0].parent}")
    archive = class_archive(java, driver_class_path(java))
    # The rehearsal is a local run, which a cluster's older Java cannot make.
    if java.version == VERSION and not archive.exists():
        log.info(
            "Rehearsing one night, so that Spark's classes load faster from now on. This takes about a minute, once."
        )
        _rehearse(archive)


def _rehearse(archive: Path) -> None:
    """Run one small night in a JVM that, when it exits, writes the classes that it loaded to `archive`."""
    from ewmodels.runtime import session
    from ewmodels.simulator import TIMEZONE, TINY, simulate, write_tables

    archive.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
        folder, college = Path(scratch), simulate(TINY, seed=0)
        night = college.terms[0].day(10)
        write_tables(college, folder / "tables", before=night, only=("terms", "courses", "enrollments", "events"))
        options = f'-XX:TieredStopAtLevel=1 "-XX:ArchiveClassesAtExit={folder / archive.name}"'
        values = {
            "timezone": TIMEZONE,
            "sources": {"tables": {"kind": "tables", "path": "tables"}},
            "spark": {"conf": {"spark.driver.extraJavaOptions": options}},
        }
        level = log.level
        log.setLevel(logging.CRITICAL)
        try:
            Site.create(folder, values).run(night)
        finally:
            log.setLevel(level)
        session.stop()
        # Not every Java can write one, and Spark runs the same without it.
        with contextlib.suppress(FileNotFoundError):
            (folder / archive.name).replace(archive)
