"""Takes the lock that writers hold. It dies with its process, so a killed run leaves nothing to clear."""

import fcntl
import os
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ewmodels.errors import Busy, Unavailable, UserError
from ewmodels.settings.warehouse import WarehouseSettings
from ewmodels.warehouse.iceberg import catalog

if TYPE_CHECKING:
    import psycopg


def write_lock(settings: WarehouseSettings) -> AbstractContextManager[None]:
    uri = catalog.postgres_uri(settings)
    return _advisory_lock(uri, settings) if uri else _file_lock(lock_file(settings))


def lock_file(settings: WarehouseSettings) -> Path:
    return settings.path / "lock"


@contextmanager
def _file_lock(path: Path) -> Iterator[None]:
    path.parent.mkdir(mode=0o750, parents=True, exist_ok=True)
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise _busy(path.parent) from None
        yield


@contextmanager
def _advisory_lock(uri: str, settings: WarehouseSettings) -> Iterator[None]:
    namespace = f"{settings.catalog_name}.{settings.namespace}"
    with closing(connect(uri)) as connection:
        # A machine that loses power closes no connection; with these the server notices within two minutes.
        connection.execute(
            "SET tcp_keepalives_idle = 60; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 6"
        )
        connection.execute("SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'idle_session_timeout'")
        key = zlib.crc32(b"ewmodels") << 31 | zlib.crc32(namespace.encode()) >> 1
        if connection.execute("SELECT pg_try_advisory_lock(%s)", [key]).fetchone() != (True,):
            raise _busy(namespace)
        if "jdbc.schema-version" not in settings.catalog:
            _refuse_older_layout(connection)
        yield


def _refuse_older_layout(connection: psycopg.Connection) -> None:
    """Refuse a catalog with Iceberg's older layout.

    Spark would migrate it unasked, which is for the catalog's owner to decide.
    """
    query = "SELECT bool_or(attname = 'iceberg_type') FROM pg_attribute WHERE attrelid = to_regclass('iceberg_tables')"
    if connection.execute(query).fetchone() == (False,):
        raise UserError(
            "The catalog has Iceberg's older layout, and Spark needs one more column in `iceberg_tables`. "
            'To have it added, put "jdbc.schema-version" = "V1" in `warehouse.catalog`.'
        )


def connect(uri: str) -> psycopg.Connection:
    import psycopg

    try:
        return psycopg.connect(uri, password=os.environ.get(catalog.PASSWORD), autocommit=True)
    except psycopg.OperationalError as error:
        where, cause = uri.partition("?")[0], str(error).splitlines()[0].rpartition("failed: ")[2]
        if "password" in cause or "does not exist" in cause:
            fix = f"Check `warehouse.catalog` and ${catalog.PASSWORD}."
            raise UserError(f"The catalog at {where} refused the login ({cause}). {fix}") from None
        raise Unavailable(f"The catalog at {where} cannot be reached ({cause}). Run again once it is up.") from None


def _busy(place: object) -> Busy:
    return Busy(f"Another run is writing to {place}. Try again when it has finished.")
