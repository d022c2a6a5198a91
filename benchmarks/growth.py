"""A night with five years of history, and with ten times the enrolments. Both are copies of the simulated term.

python -m benchmarks.growth DIR history|tenfold
"""

import shutil
import sys
from datetime import timedelta
from pathlib import Path

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from benchmarks.measure import ew
from benchmarks.university import EVE, NIGHT, on_the_eve
from ewmodels.academic import tables as inputs
from ewmodels.ingest.records.submissions import NO_TERM, assignment_terms
from ewmodels.ingest.tables import ACTIVITY_WINDOWS
from ewmodels.risk.tables import COURSE_RISK
from ewmodels.runs.run import open_run
from ewmodels.runtime import session
from ewmodels.settings.site import load
from ewmodels.warehouse.stamps import Rewrite
from ewmodels.warehouse.store import Warehouse

TERM_DAYS = 182
ROSTER = (inputs.COURSES, inputs.ENROLLMENTS, inputs.ASSIGNMENTS)


def copies(rows: DataFrame, first: int, renamed: tuple[str, ...], days_apart: int = 0) -> DataFrame:
    """Copies `first` to 9 of each row. Copy 0 is the row itself."""
    number = F.col("copy")
    back, suffix = number * days_apart, F.when(number > 0, F.concat(F.lit("-"), number)).otherwise("")
    changed = {name: F.concat(name, suffix) for name in renamed if name in rows.columns}
    for name, kind in rows.dtypes:
        if kind in ("date", "timestamp"):
            changed[name] = F.col(name) - (back if kind == "date" else F.make_dt_interval(back))
    return rows.withColumn("copy", F.explode(F.sequence(F.lit(first), F.lit(9)))).withColumns(changed).drop("copy")


def stamp_as_filed(warehouse: Warehouse) -> None:
    """As ingest would have left it."""
    terms = assignment_terms(warehouse.read(inputs.ASSIGNMENTS), warehouse.read(inputs.COURSES))
    stamp = {"terms": dict(terms.groupBy("term_id").agg(F.bit_xor("hash")).collect())}
    Rewrite(inputs.SUBMISSIONS, warehouse.rows(inputs.SUBMISSIONS, []), stamp, [NO_TERM]).commit(warehouse)


def history(site: Path) -> Path:
    """Nine earlier terms of the same students. Their windows and 900 nights are samples, since no night reads them."""

    def earlier(rows: DataFrame) -> DataFrame:
        return copies(rows, 1, ("term_id", "course_id", "assignment_id", "source_file"), TERM_DAYS)

    with open_run(load(site), "benchmark") as run:
        warehouse = run.warehouse
        for table in (inputs.TERMS, *ROSTER):
            rows = warehouse.read(table)
            rows = rows.where(F.col("start_date") < EVE) if table is inputs.TERMS else rows
            warehouse.append(table, earlier(rows).withColumn("final_score", 50 + 50 * F.rand(0)))
        warehouse.append(ACTIVITY_WINDOWS, earlier(warehouse.read(ACTIVITY_WINDOWS).sample(0.01, 0)))
        nights = F.explode(F.sequence(F.lit(EVE - timedelta(69)), F.lit(EVE + timedelta(30))))
        warehouse.append(COURSE_RISK, earlier(warehouse.read(COURSE_RISK).limit(100).withColumn("as_of", nights)))
        work = earlier(warehouse.read(inputs.SUBMISSIONS))
        warehouse.append(inputs.SUBMISSIONS, work, laid_out=True)
        stamp_as_filed(warehouse)
    session.stop()
    # The derived tables catch up with those nights once.
    ew(site, "publish")
    return site


def tenfold(site: Path) -> Path:
    """Ten such universities in one warehouse and one export. Earlier days are copied as windows, without events."""
    ids, exports = ("student_id", "course_id", "assignment_id"), site / "tenfold"
    shutil.rmtree(exports, ignore_errors=True)
    with open_run(load(site), "benchmark") as run:
        warehouse = run.warehouse
        for table in (*ROSTER, inputs.STUDENTS, COURSE_RISK, inputs.SUBMISSIONS, ACTIVITY_WINDOWS):
            rows = copies(warehouse.read(table), 1, ids)
            warehouse.append(table, rows, laid_out=True)
        stamp_as_filed(warehouse)
        for name in ("enrollments.parquet", "submissions.parquet", f"events/{EVE}.parquet"):
            rows = copies(run.spark.read.parquet(str(site / "exports" / name)), 0, ids)
            rows.coalesce(1).write.parquet(str(exports / "part"))
            (exports / name).parent.mkdir(exist_ok=True)
            next(exports.glob("part/*.parquet")).rename(exports / name)
            shutil.rmtree(exports / "part")
    session.stop()
    config = site / "tenfold.toml"
    config.write_text((site / "ew.toml").read_text().replace('exports"', 'tenfold"'))
    return config


def main(folder: Path, name: str) -> None:
    grown = {"history": history, "tenfold": tenfold}[name](on_the_eve(folder))
    print(f"A night, {name}: {ew(grown, 'run', '--as-of', NIGHT)}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
