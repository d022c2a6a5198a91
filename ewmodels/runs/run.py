"""Opens one writing command or job, with its lock, Spark session, checks and row in `runs`."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, date, datetime
from typing import TypedDict

from pyspark.sql import DataFrame, SparkSession

from ewmodels.errors import CheckFailed, UserError
from ewmodels.progress import log, summary_log
from ewmodels.quality.validate import CheckResult, great_expectations, validate
from ewmodels.runs.tables import DATA_QUALITY, RUNS
from ewmodels.runtime import session
from ewmodels.runtime.faults import describe
from ewmodels.runtime.frames import releasing
from ewmodels.settings.site import Settings
from ewmodels.warehouse import access
from ewmodels.warehouse.declaration import Table
from ewmodels.warehouse.store import Warehouse

# Great Expectations keeps one active batch for the whole process.
_validating = threading.Lock()


class RunFields(TypedDict):
    run_id: str
    summary: str
    warnings: list[str]


@dataclass
class Run:
    settings: Settings
    warehouse: Warehouse
    id: str
    as_of: date | None = None
    accept_shrink: bool = False
    """Whether the caller has agreed to a write that removes many stored rows."""
    checks: list[CheckResult] = field(default_factory=list)
    summary: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def spark(self) -> SparkSession:
        return self.warehouse.spark

    def check(self, rows: DataFrame, suite: Table | str, only_warn: bool = False) -> None:
        """Validate `rows` against a table's suite, or a named one. A failed check warns, or raises `CheckFailed`."""
        table = suite if isinstance(suite, Table) else None
        with _validating:
            results = validate(rows, table.name if table else str(suite), table, self.settings.folder)
            results = [replace(result, severity="warn") for result in results] if only_warn else results
            self.checks += results
        for result in results:
            if not result.success and result.severity == "warn":
                self.warn(str(result))
        if failed := [str(result) for result in results if not result.success and result.severity == "stop"]:
            raise CheckFailed(
                f"A check failed, so nothing was published. {'; '.join(failed)}. Correct the data and run again, "
                f"or change the check in {self.settings.folder / 'expectations'}."
            )

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        log.warning(message)

    def record_fault(self, suite: str, expected: str, message: str) -> None:
        """Warn of a fault that stops nothing, and store it so that `ew status` shows it."""
        self.warn(message)
        about = f"{expected}. {message}"
        self.checks.append(CheckResult(datetime.now(UTC), suite, "no_error", None, about, "warn", False, None, None))

    def report(self, line: str) -> None:
        """Add a line to the summary, which is logged, returned to the caller and stored in `runs`."""
        self.summary.append(line)
        summary_log.info(line)

    def result_fields(self) -> RunFields:
        """Return the fields that every `RunResult` has."""
        return {"run_id": self.id, "summary": "\n".join(self.summary), "warnings": list(self.warnings)}


@contextmanager
def open_run(
    settings: Settings,
    command: str,
    as_of: date | None = None,
    spark: SparkSession | None = None,
    accept_shrink: bool = False,
) -> Iterator[Run]:
    """Take the lock and a Spark session, and add a row to `runs` at the end. `spark` is a caller's own session."""
    started = datetime.now(UTC)
    if as_of:
        settings.refuse_future(as_of)
    with access.write_lock(settings):
        # Its import takes as long as the JVM's start, so the two overlap.
        importing = threading.Thread(target=great_expectations)
        importing.start()
        warehouse = access.open_warehouse(session.start(settings, spark), settings)
        importing.join()
        in_use = access.may_exist(settings) and warehouse.exists(RUNS)
        run = Run(settings, warehouse, f"{started:%Y%m%dT%H%M%S}-{secrets.token_hex(3)}", as_of, accept_shrink)
        row = {"run_id": run.id, "command": command, "started_at": started}
        try:
            with releasing(run.spark):
                yield run
        except Exception as error:
            # Bad input to a new site leaves no tables behind.
            if in_use or isinstance(error, CheckFailed):
                status = "check_failed" if isinstance(error, CheckFailed) else "failed"
                message = str(error) if isinstance(error, UserError) else describe(error)
                with suppress(Exception):
                    _record(run, row | {"status": status, "message": message})
            raise
        _record(run, row | {"status": "succeeded", "message": "\n".join(run.summary)})


def _record(run: Run, row: dict[str, object]) -> None:
    warehouse = run.warehouse
    if run.checks:
        results = [asdict(result) | {"run_id": run.id} for result in run.checks]
        warehouse.append(DATA_QUALITY, warehouse.rows(DATA_QUALITY, results).coalesce(1))
    warehouse.append(RUNS, warehouse.rows(RUNS, [row | {"as_of": run.as_of, "finished_at": datetime.now(UTC)}]))
