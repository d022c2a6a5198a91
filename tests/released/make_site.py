"""Makes `site-0.1.0.tar.xz`, a small simulated site, with the first release (commit 07d909e).

Run it with that release's own Python: `python make_site.py /srv/college site-0.1.0.tar.xz`. The archive holds:

- `site/`: the settings, the exports, a key made for this test, and the warehouse;
- `stored/`: every table, as that release read it;
- `next_day/`: the exports that arrive one day later;
- `next_night/`: what that release then published.
"""

import shutil
import subprocess
import sys
import tarfile
from datetime import timedelta
from pathlib import Path

import pandas as pd
import pyarrow.parquet

from ewmodels.settings.site import load
from ewmodels.simulator import PASS_MARK, TIMEZONE, Size, simulate, write_tables
from ewmodels.simulator.canvas import write_canvas
from ewmodels.warehouse.reader import Reader
from ewmodels.warehouse.tables import all_tables

SIZE = Size(students=130, catalogue=12, departments=2, terms=3, weeks=6, today=24, load=(2, 3), views_a_session=1.2)
COLLEGE = simulate(SIZE, seed=3)
home, archive = Path(sys.argv[1]), Path(sys.argv[2]).resolve()
site = home / "site"


def ew(*arguments):
    subprocess.run([Path(sys.executable).with_name("ew"), *map(str, arguments)], cwd=site, check=True)


def deliver(day):
    write_canvas(COLLEGE, site / "canvas", before=day, log_days=None)
    write_tables(COLLEGE, site / "registrar", before=day, format="csv", only=("terms", "grades", "students"))
    students = pd.read_csv(site / "registrar/students.csv", dtype=str)
    students["email"] = students["student_id"].str.lower() + "@example.edu"
    students.to_csv(site / "registrar/students.csv", index=False)


def dump(folder, names):
    folder.mkdir()
    for name in names:
        pyarrow.parquet.write_table(Reader(load(site)).query(f"from {name}"), folder / f"{name}.parquet")


def without_owner(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry


def first(query):
    return Reader(load(site)).query(query)[0].to_pylist()


today, term = COLLEGE.today, COLLEGE.terms[-1].term_id
site.mkdir(parents=True)
(site / "ew.toml").write_text(f"""\
timezone = "{TIMEZONE}"
simulated = true

[sources.canvas]
kind = "canvas"
path = "canvas"

[sources.registrar]
kind = "tables"
path = "registrar"

[grades]
max = 100
pass_mark = {PASS_MARK}
""")
deliver(today)
ew("ingest")
for kind in ("risk", "grades"):
    ew("train", kind, "--as-of", today - timedelta(3))
for version in first("select model_version from models where promoted_at is null"):
    ew("models", "promote", version)
ew("run", "--as-of", today - timedelta(2), "--until", today - timedelta(1))
ew("run", "--as-of", today)
ew("snapshot", "create", "week-4", "--term", term, "--as-of", today - timedelta(1))
(erased,) = first(
    "select student_id from student_risk_current where forecast_courses > 0 order by max_risk desc limit 1"
)
ew("erase", erased, "--yes")
(home / "erased.txt").write_text(erased)
dump(home / "stored", all_tables())

with tarfile.open(archive, "w:xz") as tar:

    def add(path, name):
        tar.add(path, name, filter=without_owner)

    for name in ("site", "stored", "erased.txt"):
        add(home / name, name)
    before = {file: file.stat().st_mtime_ns for file in site.rglob("*")}
    deliver(today + timedelta(1))
    for file in sorted(site.rglob("*")):
        if file.is_file() and before.get(file) != file.stat().st_mtime_ns:
            add(file, f"next_day/{file.relative_to(site)}")
    ew("run", "--as-of", today + timedelta(1))
    ew("forecast", "--term", COLLEGE.coming.term_id, "--as-of", today + timedelta(1))
    dump(home / "next_night", ["course_risk", "grade_forecast"])
    add(home / "next_night", "next_night")
shutil.rmtree(home)
