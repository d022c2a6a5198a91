"""Defines the settings for the PostgreSQL copy, term snapshots, privacy and retention."""

from datetime import date
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from pydantic import Field, field_validator

from ewmodels.settings.section import Section, SitePath

PASSWORD_VARIABLE = "EW_POSTGRES_PASSWORD"
KEY_VARIABLE = "EW_PRIVACY_KEY"


class PostgresSettings(Section):
    url: str | None = Field(
        None,
        description='Where BI tools get a copy of the published tables: "postgresql://USER@HOST:5432/DATABASE". '
        f"The password comes from ${PASSWORD_VARIABLE}.",
    )
    schema_name: str = Field("ew", pattern=r"^[a-z_][a-z0-9_]{0,62}$", description="The schema that holds the copy.")
    airflow_connection: str | None = Field(None, description="The Airflow connection that holds the password.")
    history_days: int | None = Field(
        None, ge=1, description="Days of nightly history in the copy. Unset, it has all that the warehouse has."
    )

    @field_validator("url")
    @classmethod
    def _plain_address(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        if parts.scheme not in ("postgresql", "postgres"):
            raise ValueError('write it as "postgresql://USER@HOST:5432/DATABASE"')
        if parts.password or "password" in parse_qs(parts.query):
            raise ValueError(f"it holds a password; take that out, and put it in ${PASSWORD_VARIABLE}")
        return url


class SnapshotSettings(Section):
    census_day: int = Field(14, ge=0, description="Days from a term's start to its census snapshot.")
    census_dates: dict[str, date] = Field(
        {}, description='Census dates of terms that differ from that, such as {"2025FA" = "2025-09-12"}.'
    )


class PrivacySettings(Section):
    key_file: SitePath = Field(
        Path("ew.key"),
        description="The secret behind erasure records and pseudonyms, made on first use. Back it up, apart from the "
        f"warehouse. ${KEY_VARIABLE} takes its place when set.",
    )
    min_cell: int = Field(10, ge=2, description="Aggregate exports suppress counts of fewer students than this.")
    share_with_instructors: bool = Field(
        False, description="Fill `class_facts`, which shows each of `instructors` the facts of their own courses."
    )


class RetentionSettings(Section):
    event_days: int | None = Field(
        None, ge=1, description="Days of raw events that `ew maintain` keeps; their windows stay. Unset keeps all."
    )
    # Flags and `risk_change_7d` read the last seven nights.
    history_days: int | None = Field(
        None, ge=8, description="Days of published nights that `ew maintain` keeps; snapshots stay. Unset keeps all."
    )
    version_days: int = Field(7, ge=0, description="Days for which a table's earlier versions stay readable.")
