"""Runs a suite on a Spark DataFrame with Great Expectations, and keeps counts only."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.errors import UserError
from ewmodels.quality.suites import Check, file_checks, structural_checks, suite_file
from ewmodels.warehouse.declaration import Table


@dataclass(frozen=True)
class CheckResult:
    """A row of `data_quality`."""

    checked_at: datetime
    suite: str
    expectation: str
    column_name: str | None
    description: str
    severity: str
    success: bool
    row_count: int | None
    unexpected_count: int | None

    def __str__(self) -> str:
        share = f" ({self.unexpected_count:,} of {self.row_count:,} rows break it)" if self.unexpected_count else ""
        return f"{self.suite}: expected that {self.description}{share}"


def with_key_copies(rows: DataFrame, key: Table | Sequence[str]) -> DataFrame:
    """Add `key_copies`, so that uniqueness is a column check and shares the others' single pass."""
    return rows.withColumn(
        "key_copies", F.count("*").over(Window.partitionBy(*(key.key if isinstance(key, Table) else key)))
    )


def validate(rows: DataFrame, name: str, table: Table | None, site_folder: Path) -> list[CheckResult]:
    file = suite_file(name, site_folder)
    checks = (structural_checks(table, rows.columns) if table else []) + file_checks(file)
    if not checks:
        return []
    gx = great_expectations()
    try:
        suite = gx.ExpectationSuite(name=name, expectations=checks)
    except Exception as error:
        raise UserError(f"{file} holds a check that Great Expectations rejects: {error}") from None
    for check in checks:
        if (column := check["kwargs"].get("column")) and column not in rows.columns:
            raise UserError(f"{file} checks `{column}`, which is not one of: {', '.join(rows.columns)}.")
    batch = _batches().get_batch(batch_parameters={"dataframe": rows})
    outcome = batch.validate(suite, result_format={"result_format": "BOOLEAN_ONLY"})
    results = outcome.results
    if not outcome.success:
        # Counting the offending rows costs further passes, so only a failed check pays for it.
        failed = gx.ExpectationSuite(name=name, expectations=[_serialised(r) for r in results if not r.success])
        counted = batch.validate(failed, result_format={"result_format": "BASIC", "partial_unexpected_count": 0})
        results = [result for result in results if result.success] + counted.results
    if any(_raised(result) for result in results):
        # Great Expectations reports a fault in Spark as a failed check, which would never be retried.
        rows.write.format("noop").mode("overwrite").save()
    return [_result(name, result) for result in results]


@cache
def great_expectations() -> Any:
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    import great_expectations as gx

    logging.getLogger("great_expectations").setLevel(logging.CRITICAL)
    return gx


@cache
def _batches() -> Any:
    context = great_expectations().get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    source = context.data_sources.add_spark("spark", persist=False)
    return source.add_dataframe_asset("rows").add_batch_definition_whole_dataframe("all")


def _serialised(result: Any) -> Check:
    check = result.expectation_config.to_json_dict()
    kwargs = {key: value for key, value in check["kwargs"].items() if key != "batch_id"}
    return {"type": check["type"], "kwargs": kwargs, **{k: check[k] for k in ("description", "severity") if k in check}}


def _raised(result: Any) -> bool:
    return bool(result.exception_info.get("raised_exception", bool(result.exception_info)))


def _result(suite: str, result: Any) -> CheckResult:
    check = _serialised(result)
    description = check.get("description") or f"{check['type']} holds"
    return CheckResult(
        checked_at=datetime.now(UTC),
        suite=suite,
        expectation=check["type"],
        column_name=check["kwargs"].get("column"),
        description=description + (" (the check could not be evaluated)" if _raised(result) else ""),
        severity="stop" if check.get("severity", "critical") == "critical" else "warn",
        success=bool(result.success),
        row_count=result.result.get("element_count"),
        unexpected_count=result.result.get("unexpected_count"),
    )
