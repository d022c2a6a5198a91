"""Two simulated sites that are hard in other ways than size.

python -m benchmarks.hard_sites DIR skew|canvas
"""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd

from benchmarks.measure import ew
from benchmarks.university import DAY, EVE, NIGHT, create, deliver, give_a_model
from ewmodels.simulator import PAPER, simulate
from ewmodels.simulator.canvas import write_canvas

BOT_CLICKS = 1_000_000


def skew(site: Path) -> None:
    """One course of 20,000 students, one of whom is a bot."""
    deliver(site, DAY, replace(PAPER, students=20_000, catalogue=1, departments=1, load=(1, 1), views_a_session=1.5))
    bot = pd.read_parquet(site / "exports/enrollments.parquet").query("dropped_at.isna()").iloc[0]
    times = pd.date_range(f"{EVE} 10:00", periods=BOT_CLICKS, freq="10ms", tz="UTC", unit="us")
    clicks = pd.DataFrame({"student_id": bot["student_id"], "course_id": bot["course_id"], "occurred_at": times})
    clicks.to_parquet(site / "exports/events/bot.parquet")
    print(f"One course of 20,000 and a bot, first ingest: {ew(site, 'ingest')}")
    give_a_model(site)
    print(f"Scoring and publishing it: {ew(site, 'run', '--as-of', NIGHT)}")


def canvas(site: Path) -> None:
    """The whole university's snapshot and one day of its requests, as gzipped JSON."""
    write_canvas(simulate(PAPER, seed=0), site / "exports", before=NIGHT, log_days=1)
    create(site, f"canvas={site / 'exports'}")
    print(f"First ingest, from Canvas: {ew(site, 'ingest')}")


if __name__ == "__main__":
    site = Path(sys.argv[1]) / sys.argv[2]
    shutil.rmtree(site, ignore_errors=True)
    {"skew": skew, "canvas": canvas}[sys.argv[2]](site)
