"""Kills a real `ew` process and its JVM at a chosen commit, from outside."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

EW = Path(sys.executable).with_name("ew")
# An Iceberg commit is one update of the catalog. This holds it up for ever, with all the commit's files written.
STALL = """
create view endless as
with recursive counting(n) as (select 1 union all select n + 1 from counting) select n from counting;
create trigger stall before update on iceberg_tables when new.table_name = '{table}'
begin select count(*) from endless; end;
"""


@contextmanager
def process_group(command, **options):
    """A process that is killed at the end of the block, with everything it started."""
    process = subprocess.Popen(list(map(str, command)), start_new_session=True, **options)
    try:
        yield process
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def dying_at(site, table, when, *arguments):
    """Run `ew ARGUMENTS` up to just "before" or "after" its commit to `table`, and freeze it for the block.

    Yields whether it got there. At the end of the block it is killed.
    """
    metadata = site.folder / "warehouse/ew" / table / "metadata"
    with closing(sqlite3.connect(site.folder / "warehouse/catalog.db", timeout=60)) as catalog:

        def state():
            if when == "before":
                return set(metadata.glob("*.metadata.json"))
            return catalog.execute(
                "select metadata_location from iceberg_tables where table_name = ?", [table]
            ).fetchall()

        if when == "before":
            catalog.executescript(STALL.format(table=table))
        start = state()
        silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with process_group([EW, "--config", site.folder, *arguments], **silent) as process:
            while process.poll() is None and state() == start:
                time.sleep(0.01)
            if reached := process.poll() is None:
                time.sleep(1 if when == "before" else 0)
                os.killpg(process.pid, signal.SIGSTOP)
            yield reached
        catalog.executescript("drop trigger if exists stall; drop view if exists endless;")
