"""Defines the settings for where the tables live."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from ewmodels.settings.section import Section, SitePath

SECRET_KEY = r"(password|secret|secret-access-key|token|credential)$"
SECRET_IN_ADDRESS = r"[?&;]password=|://[^/@]*:[^/@]*@"


class WarehouseSettings(Section):
    path: SitePath = Field(Path("warehouse"), description="The folder of the embedded Iceberg warehouse.")
    namespace: str = Field(
        "ew", pattern=r"^[a-z_][a-z0-9_]*(\.[a-z_][a-z0-9_]*)*$", description="The namespace that holds the tables."
    )
    catalog: dict[str, str] = Field(
        {},
        description="To use your own Iceberg catalog instead: its properties as Spark takes them, such as "
        '{type = "jdbc", uri = "jdbc:postgresql://db/iceberg?user=ew", warehouse = "s3://lake/tables"}. '
        "Its password comes from $EW_CATALOG_PASSWORD.",
    )
    catalog_name: str = Field(
        "ewmodels",
        pattern=r"^\w+$",
        description="The name by which other engines know that catalog. A JDBC catalog files its tables under it.",
    )

    @field_validator("catalog", mode="before")
    @classmethod
    def _as_properties(cls, values: Any) -> Any:
        return dict(_flattened(values)) if isinstance(values, dict) else values

    @field_validator("catalog")
    @classmethod
    def _usable(cls, properties: dict[str, str]) -> dict[str, str]:
        for key, value in properties.items():
            if re.search(SECRET_KEY, key) or re.search(SECRET_IN_ADDRESS, value):
                raise ValueError(
                    f"`{key}` holds a secret; remove it, and set EW_CATALOG_PASSWORD, EW_CATALOG_TOKEN "
                    "or AWS_SECRET_ACCESS_KEY in the environment"
                )
        if properties and not properties.keys() & {"type", "catalog-impl"}:
            raise ValueError('give its `type`: "jdbc", "rest", "hive" or "glue"')
        if properties.get("type") == "jdbc":
            if not properties.get("uri", "").startswith("jdbc:"):
                raise ValueError('give a `uri` such as "jdbc:postgresql://db/iceberg?user=ew"')
            if not re.match(r"/|\w+:/", properties.get("warehouse", "")):
                raise ValueError('give a `warehouse` for its files: an absolute path, or "s3://bucket/folder"')
        return properties

    @property
    def on_s3(self) -> bool:
        return self.catalog.get("type") == "glue" or any(
            key.startswith("s3.") or re.match(r"s3[an]?://|org\.apache\.iceberg\.aws\.", value)
            for key, value in self.catalog.items()
        )


def _flattened(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield nested values under dotted keys, because TOML reads an unquoted `s3.endpoint` as a nested table."""
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, str(value).lower() if isinstance(value, bool) else str(value)
