"""Tells the DAGs what they need to know of a site. Imports no Spark.

Airflow may live in another environment, so a task asks by running this module, and reads the answer as JSON.
"""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from datetime import date, datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from ewmodels.bundle import bundled
from ewmodels.errors import UserError
from ewmodels.modelling.kinds import model_kind
from ewmodels.runtime.conf import launch_conf, submit_environment
from ewmodels.runtime.jars import spark_home
from ewmodels.settings.site import Settings, load

STILL_SECONDS = 120
MARKING_DAYS = 14
"""How many days after a term's end retraining waits for its grades."""


def description(settings: Settings) -> dict[str, Any]:
    """Return what Airflow needs when it parses the DAGs."""
    postgres = settings.postgres.airflow_connection
    return settings.airflow.model_dump(mode="json") | {
        "passwords": ({"EW_POSTGRES_PASSWORD": postgres} if postgres else {}) | settings.airflow.passwords,
        "config": str(settings.file),
        "python": sys.executable,
        "timezone": settings.zone,
    }


def launch(settings: Settings, job: str, master: str = "") -> dict[str, Any]:
    """Return the settings with which to submit a job. They hold no secret."""
    master = master or settings.spark.master
    if job == "ingest" and not (master.startswith("local") or settings.airflow.ingest_on_cluster):
        master = "local[*]"
    home = Path(os.environ.get("SPARK_HOME") or spark_home())
    path = os.pathsep.join([str(home / "bin"), os.environ.get("PATH", os.defpath)])
    return {
        "application": str(bundled("jobs") / f"{job}.py"),
        "master": master,
        "conf": launch_conf(settings, master),
        "environment": submit_environment(master)
        | {"SPARK_HOME": str(home), "PATH": path, "EW_CONFIG": str(settings.file)},
        "description": description(settings),
    }


def export_ready(settings: Settings, as_of: str) -> bool:
    if settings.airflow.ready_file:
        return (settings.folder / settings.airflow.ready_file.replace("{as_of}", as_of)).exists()
    midnight = datetime.fromisoformat(as_of).replace(tzinfo=ZoneInfo(settings.zone)).timestamp()
    places = [source.path for source in settings.sources.values() if isinstance(source.path, Path)]
    newest = max((moment for place in places for moment in _modified(place)), default=0)
    return not places or midnight <= newest <= time.time() - STILL_SECONDS


def _modified(place: Path) -> Iterator[float]:
    return (file.stat().st_mtime for file in (place, *place.rglob("*")) if file.is_file())


def training_due(settings: Settings, kind: str, as_of: str, by_hand: str = "") -> bool:
    """Return whether a model of this kind is due to be trained.

    A new model restarts every 7-day change, so a schedule trains only when a term has brought new outcomes.
    """
    from ewmodels.warehouse.reader import Reader

    query = f"""
        with finished as (
            select max(end_date + $2) as marked from terms
            where end_date + $2 <= $1
              and term_id in (select term_id from {model_kind(kind).learns_from}))
        select marked is not null and {model_kind(kind).trainable} and ($4 or not exists (
            from runs where command = 'train ' || $3 and status = 'succeeded' and as_of >= marked)) as due
        from finished"""
    parameters = [date.fromisoformat(as_of), 1 if by_hand else MARKING_DAYS, kind, bool(by_hand)]
    return Reader(settings).records(query, parameters)[0]["due"]


QUESTIONS: dict[str, Callable[..., Any]] = {f.__name__: f for f in (launch, export_ready, training_due)}

if __name__ == "__main__":
    config, question, *arguments = sys.argv[1:]
    try:
        print(json.dumps(QUESTIONS[question](load(config), *arguments)))
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
