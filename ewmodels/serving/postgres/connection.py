"""Connects to the PostgreSQL copy, and opens the transactions that change it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from psycopg import Connection
from psycopg.sql import SQL, Identifier

from ewmodels.errors import Unavailable
from ewmodels.serving.postgres.schema import MARK
from ewmodels.settings.serving import PASSWORD_VARIABLE
from ewmodels.settings.site import Settings

_FORCED = """
SELECT relname FROM pg_class class JOIN pg_namespace space ON space.oid = relnamespace
WHERE nspname = %s AND relforcerowsecurity AND strpos(obj_description(class.oid, 'pg_class'), %s) > 0
AND row_security_active(class.oid) ORDER BY relname
"""


@contextmanager
def connected(settings: Settings) -> Iterator[Connection]:
    url, password = str(settings.postgres.url), os.environ.get(PASSWORD_VARIABLE) or None
    try:
        options = {"connect_timeout": "20", "application_name": "ewmodels"} | psycopg.conninfo.conninfo_to_dict(url)
        connection = psycopg.connect(autocommit=True, password=password, client_encoding="utf8", **options)  # type: ignore[arg-type]
    except psycopg.Error as error:
        raise Unavailable(
            f"Cannot reach PostgreSQL: {str(error).splitlines()[0]}. Check `postgres.url` in {settings.file} and "
            f"${PASSWORD_VARIABLE}, then run the command again. The copy there is as it was."
        ) from None
    try:
        with connection:
            connection.execute("SET lock_timeout = '60s'")
            # A statement that a row policy would narrow then fails, where it would have skipped rows without a word.
            connection.execute("SET row_security = off")
            yield connection
    except psycopg.Error as error:
        # The rest of a server's message, and all of one about data, can quote a row.
        cause = None if isinstance(error, psycopg.DataError) else error.diag.message_primary
        raise Unavailable(
            f"PostgreSQL failed: {cause or type(error).__name__}. Its tables are whole. Put that right, then run the "
            "command again."
        ) from None


@contextmanager
def changing(connection: Connection, schema: str) -> Iterator[None]:
    """Open a transaction that waits for any other writer of the copy, and that sees every row of our tables.

    FORCE ROW LEVEL SECURITY binds even a table's owner. It is lifted within the transaction, which nobody else sees.
    """
    with connection.transaction():
        connection.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [f"ewmodels copy {schema}"])
        forced = [Identifier(schema, name) for (name,) in connection.execute(_FORCED, [schema, MARK])]
        for name in forced:
            connection.execute(SQL("ALTER TABLE {} NO FORCE ROW LEVEL SECURITY").format(name))
        yield
        for name in forced:
            connection.execute(SQL("ALTER TABLE {} FORCE ROW LEVEL SECURITY").format(name))
