"""Defines the settings for how the nights run unattended."""

from datetime import date, time
from typing import Annotated

from pydantic import Field

from ewmodels.settings.section import Section

Cron = Annotated[str, Field(pattern=r"^(\S+( +\S+){4})?$")]


class NightSettings(Section):
    accepted: list[date] = Field(
        [], description="Nights to publish although their data looks stale or partial. Those checks then only warn."
    )
    due_by: time = Field(time(9), description="From this local time, `ew status` expects today's night.")


class AirflowSettings(Section):
    nightly: Cron = Field("0 5 * * *", description='When the night starts: cron, in local time. "" is by hand only.')
    retraining: Cron = Field("0 10 * * 6", description="When the models are trained again.")
    maintenance: Cron = Field("0 14 * * 0", description="When tables are compacted and old versions expire.")
    ready_file: str | None = Field(
        None,
        description='A file that the export writes last, such as "exports/ready-{as_of}". '
        "Unset, the night waits until a source has changed since midnight and has then been still for two minutes.",
    )
    wait_hours: float = Field(3, ge=0, le=20, description="How long the night waits for the export.")
    job_hours: float = Field(2, gt=0, description="The time limit of each Spark job.")
    notify: list[str] = Field([], description="Addresses that get a mail when a task has failed for good.")
    spark_connection: str | None = Field(
        None, description="The Airflow connection that names the Spark master. Unset, `spark.master` does."
    )
    passwords: dict[str, str] = Field(
        {},
        description="Environment variables to fill with the password of an Airflow connection, "
        'such as {EW_CATALOG_PASSWORD = "iceberg_catalog"}.',
    )
    ingest_on_cluster: bool = Field(
        False,
        description="Set this if every executor sees the exports and $TMPDIR at the same paths. "
        "Otherwise ingest runs on the Airflow worker, where the files are.",
    )
