"""Times the daily commands and the DAG on a site that has published a night. It ends by erasing one student there.

python -m benchmarks.commands SITE    given the benchmarks' own folder, it uses the university, with a new day waiting
"""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import ew, measured
from benchmarks.university import on_the_eve
from ewmodels.settings.site import load
from ewmodels.warehouse.reader import Reader
from tests.servers import Airflow

HIGHEST = "select as_of, term_id, student_id from course_risk_current order by risk desc limit 10"


def main(site: Path) -> None:
    night, term, student = Reader(load(site)).records(HIGHEST)[0].values()
    with tempfile.TemporaryDirectory() as scratch:
        costs = {
            "--help": ew(site, "--help"),
            "sql": ew(site, "sql", HIGHEST),
            "explain": ew(site, "explain", student),
            "report": ew(site, "report"),
            "snapshot create": ew(site, "snapshot", "create", f"b{os.getpid()}", "--term", term, "--as-of", night),
            "snapshot export": ew(site, "snapshot", "export", f"b{os.getpid()}", "--out", f"{scratch}/rows.csv"),
        }
        airflow = Airflow(Path(scratch, "airflow"))
        config = site / "at-once.toml"
        config.write_text((site / "ew.toml").read_text().replace("[airflow]", "[airflow]\nwait_hours = 0"))
        ew(config, "dags", airflow.dags)
        airflow.run("db", "migrate")
        command = airflow.command("dags", "test", "ewmodels_nightly", str(night))
        costs["the nightly DAG"] = measured(*command, env=airflow.environment)
    costs["erase"] = ew(site, "erase", student, "--yes")
    for name, cost in costs.items():
        print(f"{site.name}, {name}: {cost.seconds:.2f} s")


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    main(folder if (folder / "ew.toml").exists() else on_the_eve(folder))
