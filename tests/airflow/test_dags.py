"""The DAGs as `ew dags` hands them over, examined in Airflow's own process."""

import os
import time
from datetime import date, datetime

import pytest

from ewmodels.airflow.schedule import export_ready, launch, training_due
from ewmodels.bundle import bundled
from ewmodels.runs.run import open_run
from ewmodels.runtime.conf import launch_conf
from tests.campus import Campus
from tests.servers import Airflow

EXAMINE = """
from datetime import datetime
from types import SimpleNamespace as Fields
import pendulum
sys.modules.update(ewmodels=None, pyspark=None, torch=None)
from airflow.dag_processing.dagbag import DagBag
from airflow.serialization.encoders import coerce_to_core_timetable
from airflow.timetables.base import TimeRestriction

bag = DagBag("dags")
import ewmodels_tasks as shared

def night(moment, kind="scheduled", logical=True, chosen=None, events=()):
    moment = datetime.fromisoformat(moment)
    run = Fields(logical_date=moment if logical else None, run_after=moment, run_type=kind)
    triggers = {"asset": [Fields(extra={"as_of": day}) for day in events]}
    return shared.as_of({"dag_run": run, "params": {"as_of": chosen}, "triggering_asset_events": triggers})

def scheduled(first):
    timetable = coerce_to_core_timetable(bag.dags["ewmodels_nightly"].timetable)
    since, last = TimeRestriction(pendulum.parse(first, tz="America/Chicago"), None, True), None
    for _ in range(3):
        last = timetable.next_dagrun_info(last_automated_data_interval=last, restriction=since).data_interval
        yield night(last.end.isoformat())

def decision(code):
    error = Exception(f"Cannot execute: spark-submit. Error code is: {code}.")
    return shared.ByExitCode().evaluate(error, 1, 3).action.value

def jobs(dag):
    return [task.task_id for task in dag.topological_sort() if task.task_type == "SparkSubmitOperator"]

tasks = [task for dag in bag.dags.values() for task in dag.tasks]
result = {
    "errors": bag.import_errors,
    "jobs": {name: jobs(dag) for name, dag in bag.dags.items()},
    "guarded": [bool(t.retries and t.execution_timeout and t.on_failure_callback and t.dag.doc_md) for t in tasks],
    "spring": list(scheduled("2025-03-08")),
    "autumn": list(scheduled("2025-11-01")),
    "evening": night("2025-11-02T03:30:00Z", "manual"),
    "no_logical_date": night("2025-11-02T03:30:00Z", "manual", logical=False),
    "bare_date": night("2025-11-02T00:00:00Z", "manual"),
    "scheduled_at_utc_midnight": night("2025-11-02T00:00:00Z"),
    "chosen": night("2025-11-02T12:00:00Z", "manual", chosen="2025-10-01"),
    "after_assets": night("2025-11-02T12:00:00Z", "asset_triggered", events=["2025-10-02", "2025-10-01"]),
    "decisions": {code: decision(code) for code in (1, 2, 3, 4, 137, -9)},
}
"""


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dags")
    # In Chicago 02:30 does not exist on one night of the year.
    site = Campus(folder / "site").found('airflow.nightly = "30 2 * * *"\nairflow.notify = ["data@example.edu"]')
    airflow = Airflow(folder / "airflow")
    site.ew("dags", airflow.dags)
    return airflow.evaluate(EXAMINE)


@pytest.mark.slow
def test_the_dags_parse_without_ewmodels_spark_or_torch_and_submit_every_job(found):
    assert found["errors"] == {}
    assert found["jobs"]["ewmodels_nightly"] == ["ingest", "score", "forecast", "persistence", "publish"]
    submitted = {job for jobs in found["jobs"].values() for job in jobs}
    assert submitted == {file.stem for file in bundled("jobs").glob("*.py")}


@pytest.mark.slow
def test_every_task_has_retries_a_time_limit_a_notification_and_a_runbook(found):
    assert set(found["guarded"]) == {True}


@pytest.mark.slow
def test_a_clock_change_neither_skips_nor_repeats_a_night(found):
    assert found["spring"] == ["2025-03-08", "2025-03-09", "2025-03-10"]
    assert found["autumn"] == ["2025-11-01", "2025-11-02", "2025-11-03"]


@pytest.mark.slow
def test_the_night_is_the_runs_own_local_date(found):
    assert found["evening"] == found["no_logical_date"] == found["scheduled_at_utc_midnight"] == "2025-11-01"
    assert (found["bare_date"], found["chosen"], found["after_assets"]) == ("2025-11-02", "2025-10-01", "2025-10-02")


@pytest.mark.slow
def test_only_passing_faults_are_retried(found):
    passing = dict.fromkeys(("1", "137", "-9"), "default")
    assert found["decisions"] == passing | {"2": "fail", "3": "fail", "4": "reschedule"}


def test_the_export_is_ready_once_it_has_changed_since_midnight_and_gone_still(tmp_path):
    site = Campus(tmp_path).found()

    def ready_if_modified(moment):
        for file in site.exports.rglob("*"):
            os.utime(file, (moment, moment))
        return export_ready(site.settings, "2025-11-01")

    midnight = datetime.fromisoformat("2025-11-01T00:00-05:00").timestamp()
    assert [ready_if_modified(moment) for moment in (midnight - 1, midnight, time.time())] == [False, True, False]


def test_a_ready_file_overrules_the_files_times(tmp_path):
    site = Campus(tmp_path).found('airflow.ready_file = "exports/ready-{as_of}"')
    (site.exports / "ready-2025-11-01").touch()
    assert [export_ready(site.settings, day) for day in ("2025-11-01", "2025-11-02")] == [True, False]


def test_jobs_go_to_the_cluster_with_the_settings_of_ew_but_ingest_stays_with_the_files(tmp_path):
    site, master = Campus(tmp_path).found(), "spark://cluster.example.edu:7077"
    assert launch(site.settings, "score", master)["conf"] == launch_conf(site.settings, master)
    assert launch(site.settings, "ingest", master)["master"] == "local[*]"
    site.add_settings("airflow.ingest_on_cluster = true")
    assert launch(site.settings, "ingest", master)["master"] == master


@pytest.mark.slow
def test_training_is_due_once_after_a_terms_marking(campus):
    def due(kind, day, by_hand=""):
        return training_due(campus.settings, kind, day, by_hand)

    assert [due("risk", "2025-12-25"), due("risk", "2025-12-26"), due("grades", "2025-12-26")] == [False, True, False]
    assert not due("persistence", "2025-12-26", "by hand")
    with open_run(campus.settings, "train risk", date(2025, 12, 26)):
        assert due("risk", "2026-01-02")
    assert [due("risk", "2026-01-02"), due("risk", "2026-01-02", "by hand")] == [False, True]
