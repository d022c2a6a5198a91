"""What a table is. Its schema, structural checks and dictionary entry all follow from one declaration."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

FORMAT_VERSION = 1
FORMAT_PROPERTY = "ewmodels.format"

# The only text columns whose lowest and highest values may stand in metadata, where erasure cannot reach.
IMPERSONAL_TEXT = ("term_id", "course_id", "course_code", "assignment_id", "run_id", "source_file", "model_version")


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    """A Spark SQL type: string, date, timestamp, boolean, int, bigint, float, double, binary, or an array of one."""
    description: str
    required: bool = False
    between: tuple[float | None, float | None] | None = None
    one_of: tuple[str, ...] | None = None
    end_of_day: bool = False
    """Whether a date with no time means the end of that local day, as for a deadline, rather than its start."""
    derived: bool = False
    """In an input table: filled by ingest, never read from a source."""


@dataclass(frozen=True)
class Table:
    name: str
    description: str
    columns: tuple[Column, ...]
    key: tuple[str, ...] = ()
    partition_by: str | None = None

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def ddl(self) -> str:
        return ", ".join(f"`{column.name}` {column.type}" for column in self.columns)

    @property
    def supplied(self) -> list[Column]:
        return [column for column in self.columns if not column.derived]

    def column(self, name: str) -> Column:
        return self.columns[self.names.index(name)]

    def arrow_schema(self) -> pa.Schema:
        import pyarrow as pa

        def arrow_type(name: str) -> pa.DataType:
            if name.startswith("array<"):
                return pa.list_(arrow_type(name[6:-1]))
            aliases = {"int": "int32", "bigint": "int64", "date": "date32"}
            return pa.timestamp("us", "UTC") if name == "timestamp" else pa.type_for_alias(aliases.get(name, name))

        return pa.schema([(column.name, arrow_type(column.type)) for column in self.columns])

    def properties(self) -> dict[str, str]:
        """Iceberg's table properties."""
        properties = {
            FORMAT_PROPERTY: str(FORMAT_VERSION),
            "comment": self.description,
            "format-version": "2",
            "write.metadata.metrics.default": "none",
            "write.metadata.delete-after-commit.enabled": "true",
            "write.metadata.previous-versions-max": "5",
            "write.parquet.compression-level": "1",
            **{f"write.{verb}.mode": "copy-on-write" for verb in ("delete", "update", "merge")},
        }
        for column in self.columns:
            if column.name in IMPERSONAL_TEXT or column.type == "date":
                properties[f"write.metadata.metrics.column.{column.name}"] = "full"
            elif column.type in ("string", "binary"):
                properties[f"write.metadata.metrics.column.{column.name}"] = "counts"
                properties[f"write.parquet.stats-enabled.column.{column.name}"] = "false"
        return properties
