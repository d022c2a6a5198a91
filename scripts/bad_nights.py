"""Real faults that take too long, or too many privileges, for the tests.

python -m scripts.bad_nights FOLDER kills           # SIGKILL before and after every commit of a night
python -m scripts.bad_nights FOLDER driver          # what reaches the driver, as events grow 1,000-fold
unshare -rm python -m scripts.bad_nights FOLDER full_disk
"""

import os
import resource
import shutil
import subprocess
import sys
from contextlib import suppress
from itertools import product
from pathlib import Path

from pyspark import SparkContext

import tests.conftest  # noqa: F401 - its JVM options suit many small jobs
from ewmodels.warehouse.declaration import all_tables
from ewmodels.warehouse.iceberg.files import IcebergFiles
from tests.campus import FIRST_NIGHT, SECOND_NIGHT, STUDENTS, Campus
from tests.kills import EW, dying_at

JOBS = (["ingest"], ["score", "--as-of", SECOND_NIGHT], ["publish"])
SMALL = """
spark.memory = "1g"
spark.conf."spark.sql.shuffle.partitions" = 1
spark.conf."spark.sql.codegen.wholeStage" = false
spark.conf."spark.sql.adaptive.enabled" = false
"""


def before_second_night(folder):
    """A site that has published one night, and has the next one's exports waiting."""
    site = Campus(folder).found(SMALL)
    site.ew("run", "--as-of", FIRST_NIGHT)
    site.deliver_day(FIRST_NIGHT)
    site.deliver_roster([*STUDENTS, "a-late-joiner"])
    return site


def versions(site):
    files = IcebergFiles(site.settings)
    stored = {name: files.load(table) for name, table in all_tables().items()}
    return {name: t.metadata.last_updated_ms for name, t in stored.items() if t and t.current_snapshot()}


def assert_whole(site, before, after):
    for name, rows in site.contents().items():
        assert rows in (before[name], after[name]), f"{name} is neither as it was nor as it should become"


def kills(folder, *moments):
    """`moments` may narrow it to "before" or "after"."""
    calm, logs = before_second_night(folder / "calm"), set()
    for job in JOBS:
        start, before, earlier = calm.copy_to(folder / job[0]), calm.contents(), versions(calm)
        calm.ew(*job)
        after, later = calm.contents(), versions(calm)
        commits = [name for name in sorted(later, key=later.get) if later[name] != earlier.get(name)]
        for table, when in product([name for name in commits if name not in logs], moments or ("before", "after")):
            site = start.copy_to(folder / f"{job[0]}-{when}-{table}")
            with dying_at(site, table, when, *job) as reached:
                assert reached
            assert_whole(site, before, after)
            site.ew(*job)
            assert site.contents() == after
            print(f"{job[0]}, killed {when} its commit to {table}: all whole, and the rerun equals an undisturbed run")
            shutil.rmtree(site.folder)
        # Every job ends with these two.
        logs = {"runs", "data_quality"}


def full_disk(folder):
    calm, disk = before_second_night(folder / "calm"), folder / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "none", disk], check=True)
    try:
        site, ballast = calm.copy_to(disk / "site"), disk / "ballast"
        for job, spare in zip(JOBS, (64_000, 0, 128_000), strict=True):
            before = calm.contents()
            calm.ew(*job)
            with suppress(OSError):
                ballast.write_bytes(bytes(33 << 20))
            os.truncate(ballast, ballast.stat().st_size - spare)
            failed = subprocess.run([EW, *map(str, job)], cwd=site.folder, capture_output=True, text=True)
            print(f"{job[0]} with {spare:,} bytes free: exit {failed.returncode}. {failed.stderr.splitlines()[-1]}")
            assert failed.returncode == 1 and "The disk is full" in failed.stderr
            assert_whole(site, before, calm.contents())
            ballast.unlink()
            site.ew(*job)
            assert site.contents() == calm.contents()
        print("Every table stayed whole, and each rerun equals an undisturbed run.")
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def driver(folder):
    """Spark counts every byte that a task returns, whether for a collect or a broadcast. Only ingest reads events."""
    sites = [Campus(folder / str(repeats)).found(SMALL, repeats=repeats) for repeats in (1, 1000)]
    counted, returned = set(), []
    for site in sites:
        site.ew("ingest")
        spark = SparkContext.getOrCreate()
        stages = (
            spark._jsc.sc()
            .statusStore()
            .stageList(None, False, False, spark._gateway.new_array(spark._jvm.double, 0), None)
        )
        sizes = {stages.apply(n).stageId(): stages.apply(n).resultSize() for n in range(stages.size())}
        returned.append(sum(size for stage, size in sizes.items() if stage not in counted))
        counted |= sizes.keys()
        events, peak = site.value("select count(*) from events"), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(f"{events:,} events: tasks returned {returned[-1]:,} bytes; Python's peak was {peak >> 10} MB")
    assert returned[1] < 1.5 * returned[0]


if __name__ == "__main__":
    {"kills": kills, "full_disk": full_disk, "driver": driver}[sys.argv[2]](Path(sys.argv[1]).resolve(), *sys.argv[3:])
