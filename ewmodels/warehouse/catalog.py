"""How Spark and PyIceberg reach the same catalog, and the lock that writers hold."""

import fcntl
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from ewmodels.errors import Busy, UserError
from ewmodels.settings.warehouse import WarehouseSettings
from ewmodels.warehouse.declaration import FORMAT_PROPERTY, FORMAT_VERSION

CATALOG = "ewmodels"


def _database(settings: WarehouseSettings) -> Path:
    return settings.path / "catalog.db"


def exists(settings: WarehouseSettings) -> bool:
    return _database(settings).exists()


def spark_properties(settings: WarehouseSettings) -> dict[str, str]:
    return {
        "type": "jdbc",
        "uri": f"jdbc:sqlite:{_database(settings)}",
        "jdbc.schema-version": "V1",
        "jdbc.busy_timeout": "30000",
        "warehouse": str(settings.path),
        # A cached table would hide another writer's commit.
        "cache-enabled": "false",
    }


def pyiceberg_properties(settings: WarehouseSettings) -> dict[str, str]:
    return {"type": "sql", "uri": f"sqlite:///{_database(settings)}", "init_catalog_tables": "false"}


def refuse_if_moved(settings: WarehouseSettings) -> None:
    """Iceberg's paths are absolute: a moved warehouse cannot be read, and a copy would write to the original."""
    if not exists(settings):
        return
    with closing(sqlite3.connect(_database(settings), timeout=30)) as database:
        if not database.execute("select 1 from sqlite_master where name = 'iceberg_tables'").fetchone():
            return
        for (location,) in database.execute("select metadata_location from iceberg_tables limit 1"):
            home = Path(location).parents[3]
            if home != settings.path:
                raise UserError(f"The warehouse in {settings.path} was made in {home}. Move it back there.")


def refuse_other_format(name: str, properties: Mapping[str, str]) -> None:
    version = properties.get(FORMAT_PROPERTY)
    if version is None:
        raise UserError(f"Table {name} was not made by ewmodels. Choose another `warehouse.namespace`.")
    if int(version) > FORMAT_VERSION:
        raise UserError(f"Table {name} has format {version}; this release reads {FORMAT_VERSION}. Upgrade ewmodels.")


@contextmanager
def write_lock(settings: WarehouseSettings) -> Iterator[None]:
    """The operating system drops the lock with the process, so a killed run leaves nothing to clear."""
    settings.path.mkdir(mode=0o750, parents=True, exist_ok=True)
    with (settings.path / "lock").open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Busy(f"Another run is writing to {settings.path}. Try again when it has finished.") from None
        yield
