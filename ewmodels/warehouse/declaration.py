"""Defines what a table is. Its schema, structural checks and dictionary entry all follow from one declaration."""

import importlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

FORMAT_VERSION = 2
FORMAT_PROPERTY = "ewmodels.format"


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
    """Whether a column of an input table is filled by ingest, and never read from a source."""

    @property
    def meaning(self) -> str:
        """The description, with the values that the column may have."""
        return self.description + (f" One of {', '.join(f'`{v}`' for v in self.one_of)}." if self.one_of else "")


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


@cache
def all_tables() -> dict[str, Table]:
    """Return every table by name. Each package declares its own, in files whose names end in `tables.py`."""
    files = sorted(Path(__file__).parents[1].glob("*/*tables.py"))
    modules = [importlib.import_module(f"ewmodels.{file.parent.name}.{file.stem}") for file in files]
    return {value.name: value for module in modules for value in vars(module).values() if isinstance(value, Table)}
