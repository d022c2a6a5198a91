"""Configures Spark, PyIceberg and libpq to reach the same catalog. Secrets come from the environment."""

import os
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from ewmodels.errors import UserError
from ewmodels.settings.warehouse import WarehouseSettings
from ewmodels.warehouse.declaration import FORMAT_PROPERTY, FORMAT_VERSION

PASSWORD = "EW_CATALOG_PASSWORD"
# As catalog properties they travel with each task, so executors need no keys of their own.
S3_VARIABLES = {
    "s3.access-key-id": "AWS_ACCESS_KEY_ID",
    "s3.secret-access-key": "AWS_SECRET_ACCESS_KEY",
    "s3.session-token": "AWS_SESSION_TOKEN",
    "client.region": "AWS_REGION",
}
SHARED_WITH_LIBPQ = ("user", "sslmode", "sslrootcert", "options")


def embedded_database(settings: WarehouseSettings) -> Path:
    return settings.path / "catalog.db"


def exists(settings: WarehouseSettings) -> bool:
    return bool(settings.catalog) or embedded_database(settings).exists()


def spark_properties(settings: WarehouseSettings) -> dict[str, str]:
    embedded = {
        "type": "jdbc",
        "uri": f"jdbc:sqlite:{embedded_database(settings).as_uri()}",
        "jdbc.busy_timeout": "30000",
        "warehouse": str(settings.path),
    }
    # A cached table would hide another writer's commit.
    properties = (_own_properties(settings) or embedded) | {"cache-enabled": "false"}
    # Spark asks whether a missing table is a view, which the older layout of a JDBC catalog cannot answer.
    defaults = {"jdbc.schema-version": "V1"} if properties.get("type") == "jdbc" else {}
    return defaults | ({"io-impl": "org.apache.iceberg.aws.s3.S3FileIO"} if settings.on_s3 else {}) | properties


def pyiceberg_properties(settings: WarehouseSettings) -> dict[str, str]:
    properties = _own_properties(settings)
    if not properties:
        uri = f"sqlite:///{quote(str(embedded_database(settings)))}"
    elif postgres := postgres_uri(settings):
        password = {"password": properties["jdbc.password"]} if "jdbc.password" in properties else {}
        uri = f"{postgres}&{urlencode(password)}".replace("postgresql", "postgresql+psycopg", 1)
    elif properties.get("type") in ("rest", "hive", "glue"):
        return properties
    else:
        raise UserError("Without Spark, only PostgreSQL, REST, Hive and Glue catalogs can be read. Query it in Spark.")
    return properties | {"type": "sql", "uri": uri, "init_catalog_tables": "false"}


def postgres_uri(settings: WarehouseSettings) -> str | None:
    """Return libpq's address of a catalog in PostgreSQL, without the password."""
    if not settings.catalog.get("uri", "").startswith("jdbc:postgresql://"):
        return None
    address = urlsplit(settings.catalog["uri"].removeprefix("jdbc:"))
    given = dict(parse_qsl(address.query))
    given |= {key.removeprefix("jdbc."): value for key, value in settings.catalog.items() if key.startswith("jdbc.")}
    options = {"connect_timeout": "10"} | ({"sslmode": "verify-full"} if given.get("ssl") == "true" else {})
    options |= {key: given[key] for key in SHARED_WITH_LIBPQ if key in given}
    if schema := given.get("currentSchema"):
        options["options"] = f"{options.get('options', '')} -c search_path={schema}"
    return address._replace(query=urlencode(options, quote_via=quote)).geturl()


def _own_properties(settings: WarehouseSettings) -> dict[str, str]:
    if not settings.catalog:
        return {}
    jdbc = settings.catalog.get("type") == "jdbc"
    variables = {"jdbc.password": PASSWORD} if jdbc else {"credential": PASSWORD, "token": "EW_CATALOG_TOKEN"}
    variables |= S3_VARIABLES if settings.on_s3 else {}
    # Given no region, both clients ask Amazon for one, even when the store is elsewhere.
    defaults = (
        {"client.region": "us-east-1", "s3.path-style-access": "true"} if "s3.endpoint" in settings.catalog else {}
    )
    return (
        defaults | {key: os.environ[name] for key, name in variables.items() if os.environ.get(name)} | settings.catalog
    )


def made_in(settings: WarehouseSettings) -> Path | None:
    """Return the folder in which the embedded warehouse's tables say that they are."""
    if settings.catalog or not exists(settings):
        return None
    with closing(sqlite3.connect(embedded_database(settings), timeout=30)) as database:
        if not database.execute("select 1 from sqlite_master where name = 'iceberg_tables'").fetchone():
            return None
        table = database.execute("select table_namespace, metadata_location from iceberg_tables").fetchone()
    # HOME/NAMESPACE/TABLE/metadata/FILE, with a folder for each level of the namespace.
    return table and Path(table[1]).parents[3 + table[0].count(".")]


def refuse_if_moved(settings: WarehouseSettings) -> None:
    """Refuse a warehouse that has been moved or copied.

    Iceberg's paths are absolute: a moved warehouse cannot be read, and a copy would write to the original.
    """
    if (home := made_in(settings)) and home != settings.path:
        raise UserError(f"The warehouse in {settings.path} was moved or copied from {home}. Run `ew relocate`.")


def refuse_other_format(name: str, properties: Mapping[str, str]) -> None:
    version = properties.get(FORMAT_PROPERTY)
    if version is None:
        raise UserError(f"Table {name} was not made by ewmodels. Choose another `warehouse.namespace`.")
    if int(version) > FORMAT_VERSION:
        raise UserError(f"Table {name} has format {version}; this release reads {FORMAT_VERSION}. Upgrade ewmodels.")
