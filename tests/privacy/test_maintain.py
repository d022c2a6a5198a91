import os

import pytest
from pyspark.sql import functions as F

from ewmodels.ingest.events.stored import purged_before
from ewmodels.modelling.tables import MODEL_METRICS
from ewmodels.serving.snapshot_tables import TERM_SNAPSHOTS
from tests.college import ANN, BEN, College, night, october

pytestmark = pytest.mark.slow


def test_retention_deletes_only_what_is_set_and_no_upkeep_or_rerun_alters_a_snapshot(spark, tmp_path):
    days = [{"student_id": ANN, "course_id": "MATH-F", "day": october(day)} for day in (1, 9)]
    site = College(tmp_path).fill(events=days, activity_windows=days)
    site.publish()
    site.ew("snapshot", "create", "early", "--term", "2025FA", "--as-of", "2025-10-01")
    frozen = site.sql("from term_snapshots order by all")
    for value in range(5):
        site.warehouse.append(MODEL_METRICS, site.warehouse.rows(MODEL_METRICS, [{"value": value}]))
    data = site.settings.warehouse.path / "ew/model_metrics/data"
    for name, modified in (("old", (0, 0)), ("young", None)):
        (data / f"{name}.stray").touch()
        os.utime(data / f"{name}.stray", modified)

    def extent():
        tables = ["course_risk", "risk_reasons", "student_risk", "course_summary", "grade_forecast"]
        firsts = [f"(select min(as_of) from {table})" for table in tables]
        return site.pairs(f"select (select min(day) from events), {', '.join(firsts)}")[0]

    everything = extent()
    assert "Retention is not set" in site.ew("maintain").out
    site.configure("[retention]\nevent_days = 5\nhistory_days = 8\nversion_days = 0")
    assert "Would delete 7 rows of course_risk from before 2025-10-05" in site.ew("maintain", "--dry-run").out
    assert extent() == everything
    assert [file.name for file in data.glob("*.stray")] == ["young.stray"]

    site.put_night(october(1), night(1, 0.6, 0.9, 0.7, 0.2, None, run="run-2"))
    site.ew("maintain")
    # The running term's forecast is old, and still stands.
    assert extent() == ("2025-10-09", *["2025-10-05"] * 4, "2025-08-20")
    assert purged_before(site.warehouse) == october(7)
    assert site.value("select count(*) from activity_windows") == 2
    first = f"select first_flagged_on from enrollment_outcomes where student_id = '{BEN}' and course_id = 'MATH-F'"
    assert site.value(first) == "2025-10-01"
    assert (len(list(data.glob("*.parquet"))), site.value("select sum(value) from model_metrics")) == (1, 10)
    assert site.sql("from term_snapshots order by all") == frozen
    site.ew("snapshot", "verify")

    site.warehouse.overwrite(TERM_SNAPSHOTS, site.warehouse.read(TERM_SNAPSHOTS).withColumn("risk", F.lit(0.1)))
    refused = site.attempt("snapshot", "export", "early", "--out", tmp_path / "early.csv")
    assert (refused.code, (tmp_path / "early.csv").exists()) == (3, False)
