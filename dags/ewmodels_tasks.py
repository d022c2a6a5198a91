"""What the ewmodels DAGs share. It needs only Airflow: everything else is asked of the site's own Python."""

import json
import os
import re
import subprocess
from collections.abc import Sequence
from datetime import UTC, datetime, time, timedelta
from functools import partial
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import DAG, Asset, Connection, CronTriggerTimetable, Param, RetryDecision, RetryPolicy
from airflow.sdk.exceptions import AirflowFailException


def _site() -> dict[str, Any]:
    handed_over = Path(__file__).with_name("ewmodels_site.json")
    if handed_over.exists():
        return json.loads(handed_over.read_text())
    # Straight from a checkout, Airflow shares its environment with ewmodels.
    from ewmodels.airflow.schedule import description
    from ewmodels.settings.site import load, parse

    return description(load() if os.environ.get("EW_CONFIG") else parse({}, Path("ew.toml").resolve()))


SITE = _site()
RISK, FORECASTS, MODELS, SNAPSHOTS = (
    Asset(f"ewmodels_{name}") for name in ("course_risk", "grade_forecast", "models", "term_snapshots")
)
AS_OF = Param(None, type=["null", "string"], format="date", description="Empty means the run's own date.")
BAD_INPUT, CHECK_FAILED, BUSY = 2, 3, 4
MAIL = """<p>{{ ti.dag_id }}.{{ ti.task_id }} failed in run {{ run_id | e }}.</p>
<pre>{{ (exception | string).split("Last spark-submit output:")[-1] | e }}</pre>
<p><a href="{{ ti.log_url }}">The task's log</a>. The DAG's documentation says what to do.</p>"""


class ByExitCode(RetryPolicy):
    """SparkSubmitOperator raises one type of exception, and names the job's exit code in its text."""

    def evaluate(self, exception: BaseException, try_number: int, max_tries: int, context: Any = None) -> RetryDecision:
        found = re.search(r"Error code is: (\d+)", str(exception))
        code = int(found[1]) if found else None
        if code in (BAD_INPUT, CHECK_FAILED):
            return RetryDecision.fail("Trying again cannot help until the data or the settings change.")
        if code == BUSY:
            patience = timedelta(hours=2 * SITE["job_hours"])
            return RetryDecision.reschedule(
                timedelta(minutes=2), reschedule_timeout=patience, reason="The lock is held."
            )
        return RetryDecision.default()


def site_dag(name: str, runbook: str | None, schedule: str | list[Asset], **params: Param) -> DAG:
    """`schedule` is a cron line in the institution's time zone, or assets."""
    defaults = {
        "retries": 2,
        "retry_delay": timedelta(minutes=5),
        "retry_policy": ByExitCode(),
        "execution_timeout": timedelta(hours=SITE["job_hours"]),
        # A backfill ignores max_active_runs, but not this.
        "max_active_tis_per_dag": 1,
    }
    if SITE["notify"]:
        from airflow.providers.smtp.notifications.smtp import SmtpNotifier

        subject = "{{ ti.dag_id }}: {{ ti.task_id }} failed"
        defaults["on_failure_callback"] = SmtpNotifier(to=SITE["notify"], subject=subject, html_content=MAIL)
    timed = (
        CronTriggerTimetable(schedule, timezone=SITE["timezone"]) if schedule and isinstance(schedule, str) else None
    )
    return DAG(
        f"ewmodels_{name}",
        doc_md=runbook,
        schedule=timed or schedule or None,
        catchup=False,
        max_active_runs=1,
        max_active_tasks=1,
        default_args=defaults,
        params=params,
        tags={"ewmodels"},
    )


def as_of(context: Any) -> str:
    """The run's own date in the institution's time zone; never the clock's."""
    if chosen := context["params"].get("as_of"):
        return chosen
    events = [event for events in context["triggering_asset_events"].values() for event in events]
    if nights := [event.extra["as_of"] for event in events if "as_of" in event.extra]:
        return max(nights)
    run = context["dag_run"]
    moment: datetime = (run.logical_date or run.run_after).astimezone(UTC)
    # A bare date on Airflow's command line arrives as midnight UTC, which in America is the evening before.
    typed = run.run_type == "manual" and moment.time() == time()
    return str((moment if typed else moment.astimezone(ZoneInfo(SITE["timezone"]))).date())


def ask(question: str, *arguments: str) -> Any:
    """Call a function of `ewmodels.airflow.schedule` in the site's Python."""
    # Never the operator's `env_vars`: on YARN and Kubernetes those become command-line arguments.
    os.environ.update({name: Connection.get(source).password or "" for name, source in SITE["passwords"].items()})
    command = [SITE["python"], "-m", "ewmodels.airflow.schedule", SITE["config"], question, *arguments]
    answer = subprocess.run(command, capture_output=True, text=True)
    if answer.returncode:
        raise (AirflowFailException if answer.returncode == BAD_INPUT else RuntimeError)(answer.stderr)
    return json.loads(answer.stdout)


def spark_job(job: str, *words: str, options: Sequence[str] = (), **task: Any) -> SparkSubmitOperator:
    """Submit `jobs/JOB.py WORDS`, passing on those of the run's parameters that `options` names."""
    return SparkSubmitOperator(
        task_id=job,
        name=f"ewmodels-{job}",
        conn_id="ewmodels_resolved_master",
        deploy_mode="client",
        pre_execute=partial(_prepare, job, words, options),
        **task,
    )


def _prepare(job: str, words: Sequence[str], options: Sequence[str], context: Any) -> None:
    """Settled as the task starts, so that it follows ew.toml and the paths of the machine it runs on."""
    task, values = context["task"], {**context["params"], "as_of": as_of(context)}
    launch = ask("launch", job, _master())
    if launch["description"] != SITE:
        task.log.warning("The site's settings have changed since these DAGs were written. Run `ew dags` again.")
    # The operator takes its master only from a connection, and falls back to YARN without one.
    resolved = json.dumps({"conn_type": "spark", "host": launch["master"], "extra": _spark_extra()})
    os.environ.update(launch["environment"], AIRFLOW_CONN_EWMODELS_RESOLVED_MASTER=resolved)
    given = {"--" + name.replace("_", "-"): values[name] for name in options if values[name]}
    task.application, task.conf = launch["application"], launch["conf"]
    task.application_args = [*words, *(flag if value is True else f"{flag}={value}" for flag, value in given.items())]
    for asset in task.outlets:
        context["outlet_events"][asset].extra = {"as_of": values["as_of"]}


def _master() -> str:
    if not SITE["spark_connection"]:
        return ""
    connection = Connection.get(SITE["spark_connection"])
    host = connection.host or ""
    if not connection.port:
        return host
    return f"{host}:{connection.port}" if "://" in host else f"{connection.conn_type}://{host}:{connection.port}"


def _spark_extra() -> dict[str, Any]:
    return Connection.get(SITE["spark_connection"]).extra_dejson if SITE["spark_connection"] else {}
