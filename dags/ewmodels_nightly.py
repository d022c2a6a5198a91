"""### The night

Waits for the export, loads it, scores every current enrolment as of 00:00 on the run's local date, refreshes
the grade forecast and the chances of leaving, and publishes. If only `forecast` or `persistence` fails, `publish` still
goes ahead, with the last grade forecast or with no chances of leaving.
Each task is safe to repeat. After a failure advisers still see the last good night, and `ew status` names the cause.

| The log says | Do this |
| --- | --- |
| A check failed (exit code 3) | Have the export delivered again, then clear `ingest` and the tasks after it |
| ... because rows would be removed, and they should be | Run the command that the message gives, then clear the task |
| ... for another reason, but the data is right | Add the night to `nights.accepted` in ew.toml, then clear `score` |
| Bad input or settings (2) | Correct the file that it names, then clear the task |
| Another run is writing (4) | Nothing: the task waits its turn |
| Anything else (1) | It was tried three times. Remove the cause, then clear the task |

For one other night, trigger the DAG with `as_of`. For several, backfill with `--max-active-runs 1`, so that each
night's flags follow from those before it.
"""

import sys
from pathlib import Path

from airflow.sdk import Param, get_current_context, task

# Airflow imports only from the root of its DAG folder, and these files may be further down.
sys.path.append(str(Path(__file__).parent))
from ewmodels_tasks import AS_OF, FORECASTS, RISK, SITE, as_of, ask, site_dag, spark_job

REPLACE = Param(False, type="boolean", description="Score an older published night again.")

with site_dag("nightly", __doc__, SITE["nightly"], as_of=AS_OF, replace=REPLACE) as dag:
    # With no ready file, a late export is left to the checks in `score`, which know whether a term is running.
    @task.sensor(
        mode="reschedule", poke_interval=120, timeout=SITE["wait_hours"] * 3600, soft_fail=not SITE["ready_file"]
    )
    def wait_for_export() -> bool:
        return ask("export_ready", as_of(get_current_context()))

    ingest = spark_job("ingest", trigger_rule="none_failed")
    score = spark_job("score", "--only=risk", options=["as_of", "replace"])
    forecast = spark_job("forecast", options=["as_of", "replace"])
    persistence = spark_job("persistence", options=["as_of", "replace"])
    # It waits for those two, and goes ahead whether or not they succeed.
    publish = spark_job("publish", outlets=[RISK, FORECASTS], trigger_rule="all_done_min_one_success")
    wait_for_export() >> ingest >> score >> [forecast, persistence]
    [score, forecast, persistence] >> publish

    # A run takes its state from its last tasks, so without this one a failed forecast would leave it green.
    @task
    def forecast_made() -> None:
        pass

    [forecast, persistence] >> forecast_made()
