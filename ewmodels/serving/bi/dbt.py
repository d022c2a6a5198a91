"""Declares the PostgreSQL copy as a dbt source, from the tables' own declarations."""

from typing import Any

from ewmodels.serving.postgres.schema import LOADS, TYPES
from ewmodels.serving.tables import FOR_BI
from ewmodels.warehouse.declaration import Column, Table


def dbt_sources(schema: str) -> dict[str, Any]:
    source = {"name": "ewmodels", "description": "The early-warning tables that ewmodels publishes.", "schema": schema}
    return {"version": 2, "sources": [source | {"tables": list(map(_table, (*FOR_BI, LOADS)))}]}


def _table(table: Table) -> dict[str, Any]:
    columns = [_column(column, table.key == (column.name,)) for column in table.columns]
    return {"name": table.name, "description": f"{table.description} Key: {', '.join(table.key)}.", "columns": columns}


def _column(column: Column, is_key: bool) -> dict[str, Any]:
    entry = {"name": column.name, "data_type": TYPES.get(column.type, column.type), "description": column.meaning}
    tests = ["not_null"] * column.required + ["unique"] * is_key
    return entry | {"data_tests": tests} if tests else entry
