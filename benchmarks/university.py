"""The simulated university that the speed benchmarks share: 100,000 enrolments, in week 10.

python -m benchmarks.university SITE OTHER_SITE    puts the other site's live risk model live in SITE
"""

import os
import shutil
import sys
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

from benchmarks.measure import ew, module
from ewmodels.simulator import MEDIUM, PAPER, PASS_MARK, TIMEZONE, Size, simulate, write_tables

DAY = 70
NIGHT = date(2025, 11, 3)
EVE = NIGHT - timedelta(1)
RISK_TABLES = ("terms", "courses", "enrollments", "assignments", "submissions", "students", "events")


def deliver(site: Path, day: int, size: Size = PAPER) -> date:
    """Write the exports as they stood on that day of the running term."""
    college = simulate(size, seed=0)
    as_of = college.terms[-1].day(day)
    write_tables(college, site / "exports", before=as_of, only=RISK_TABLES)
    if not (site / "ew.toml").exists():
        create(site, f"tables={site / 'exports'}")
    return as_of


def create(site: Path, source: str) -> None:
    settings = [f"timezone={TIMEZONE}", f"risk.pass_mark={PASS_MARK}", "simulated=true"]
    ew(site, "init", site, f"--source={source}", *(f"--set={setting}" for setting in settings))


def on_the_eve(folder: Path) -> Path:
    """The site as it stands when `EVE` is published, and one more day's exports are waiting."""
    site, kept = folder / "university", folder / "eve"
    if not kept.exists():
        shutil.rmtree(site, ignore_errors=True)
        deliver(site, DAY - 1)
        print(f"First ingest, from Parquet: {ew(site, 'ingest')}", flush=True)
        give_a_model(site)
        ew(site, "run", "--as-of", EVE)
        assert deliver(site, DAY) == NIGHT
        (site / "warehouse").rename(kept)
    shutil.rmtree(site / "warehouse", ignore_errors=True)
    # Only the catalog is ever changed in place.
    shutil.copytree(kept, site / "warehouse", copy_function=os.link, ignore=shutil.ignore_patterns("catalog.db"))
    shutil.copy(kept / "catalog.db", site / "warehouse")
    return site


def give_a_model(site: Path) -> None:
    """The university has no finished term, so its model comes from a small college."""
    small = site.with_name("college")
    if not small.exists():
        as_of = deliver(small, 1, replace(MEDIUM, untidy=0))
        ew(small, "ingest")
        ew(small, "train", "risk", "--as-of", as_of)
    module("university", site, small)


def _copy_model(site: Path, other: Path) -> None:
    from ewmodels.modelling import registry
    from ewmodels.runs.run import open_run
    from ewmodels.settings.site import load

    with open_run(load(other), "read a model") as run:
        version = registry.versions(run.warehouse, "risk")[-1]
        config, weights = registry.load(run.warehouse, version.model_version)
    with open_run(load(site), "copy a model") as run:
        known = {"outcomes_through": version.outcomes_through, "terms": version.terms, "note": version.note}
        registry.save(run.warehouse, kind="risk", config=config, weights=weights, promote=True, run_id=run.id, **known)


if __name__ == "__main__":
    _copy_model(Path(sys.argv[1]), Path(sys.argv[2]))
