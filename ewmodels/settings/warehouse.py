"""Where the tables live."""

from pathlib import Path

from pydantic import Field

from ewmodels.settings.section import Section, SitePath


class WarehouseSettings(Section):
    path: SitePath = Field(Path("warehouse"), description="The folder of the embedded Iceberg warehouse.")
    namespace: str = Field("ew", pattern=r"^[a-z_][a-z0-9_]*$", description="The namespace that holds the tables.")
