"""Reads tables of a database over JDBC, or of a catalog that Spark knows."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.errors import Unavailable, UserError
from ewmodels.ingest.reading.conventions import Evidence
from ewmodels.ingest.reading.fields import Field, locate
from ewmodels.ingest.reading.files import FileReader, quoted
from ewmodels.ingest.reading.layout import Layout
from ewmodels.settings.sources import DatabaseSettings

ABSENT = r"relation .* does not exist|doesn't exist|no such table|Invalid object name|ORA-00942|TABLE_OR_VIEW_NOT_FOUND"


@dataclass(frozen=True)
class Database:
    reader: FileReader
    source: DatabaseSettings

    def table(self, name: str, select: str = "", **options: object) -> DataFrame | None:
        """Return the table, or None if there is no such table.

        `select` is an aggregate for the server to compute. `options` are Spark's options for JDBC.
        """
        spark, source = self.reader.spark, self.source
        address = str(source.path)
        if not re.fullmatch(r"[\w$]+(\.[\w$]+)*", name):
            raise UserError(f"`{name}` in `{source.key}` is not a table name. Make a view, and name that.")
        if address.startswith("catalog://"):
            try:
                rows = spark.table(".".join(filter(None, (address.removeprefix("catalog://"), name))))
                return rows.selectExpr(select) if select else rows
            except AnalysisException:
                return None
        # Given to the running session, so that the password reaches no command line.
        login = {"url": address, "user": source.user, "password": os.environ.get(source.password_env)}
        if address.startswith("postgres"):
            url = urlsplit(address)
            login["url"] = f"jdbc:postgresql://{url.netloc.rpartition('@')[2]}{url.path}?{url.query}".rstrip("?")
            login["user"] = source.user or (url.username and unquote(url.username))
        given = {key: str(value) for key, value in (login | options).items() if value is not None}
        relation = f"(SELECT {select} FROM {name}) one" if select else name
        try:
            return spark.read.options(dbtable=relation, fetchsize=10_000, preferTimestampNTZ=True, **given).load(
                format="jdbc"
            )
        except Exception as error:
            if re.search(ABSENT, str(error)):
                return None
            raise self._refusal(name, str(error)) from None

    def typed(self, rows: DataFrame, name: str, fields: Sequence[Field], others: str | None = None) -> DataFrame:
        """Parse a table's rows into typed fields, as `FileReader.read` does for files.

        `name` is the rows' `source_file`.
        """
        found = locate(fields, rows.columns, name, self.reader.fix)
        layout = Layout(
            "table",
            tuple(rows.columns),
            tuple(found.items()),
            Evidence(fields).conventions(self.reader.source, by_hand=False),
        )
        cells = {column: quoted(column) for column in rows.columns}
        return self.reader.typed(rows, cells, layout, fields, F.lit(name), F.lit(None), others)

    def _refusal(self, name: str, error: str) -> UserError:
        """Turn a driver's error into one of our own, because the driver's message can quote the address and login."""
        source = self.source
        causes = {
            "password|Access denied": f"The login was refused: check the user and ${source.password_env}.",
            "permission denied": "The user may not read it: grant SELECT.",
            "database .* does not exist|Unknown database": "The server has no such database.",
            "No suitable driver": "There is no driver for it: add its JAR to pyspark's `jars` folder.",
        }
        failed = f"Cannot read `{name}` from `{source.key}.path`."
        for pattern, cause in causes.items():
            if re.search(pattern, error):
                return UserError(f"{failed} {cause}")
        return Unavailable(f"{failed} The server cannot be reached: check its host and port, and that it is running.")
