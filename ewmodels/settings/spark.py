"""Defines the settings for how Spark is started."""

from pydantic import Field

from ewmodels.settings.section import Section


class SparkSettings(Section):
    master: str = Field("local[*]", description="Where `ew` runs Spark. Under Airflow, the connection decides.")
    memory: str = Field("4g", pattern=r"^[0-9]+[mg]$", description="The driver's heap; in local mode, all of Spark's.")
    conf: dict[str, str | int | float | bool] = Field(
        {}, description="Further Spark settings. They reach command lines, so put no secret here."
    )
