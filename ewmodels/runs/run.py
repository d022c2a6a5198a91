"""Opens one writing command or job, with its lock, Spark session, checks and row in `runs`."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, date, datetime
from functools import partial
from typing import TypedDict

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from ewmodels.errors import CheckFailed, PartlyDone, UserError
from ewmodels.progress import log, summary_log
from ewmodels.quality.validate import CheckResult, great_expectations, validate
from ewmodels.runs.tables import DATA_QUALITY, RUNS
from ewmodels.runtime import session
from ewmodels.runtime.faults import describe
from ewmodels.runtime.frames import releasing
from ewmodels.runtime.threads import in_parallel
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
    command: str = ""
    started_at: datetime | None = None
    begun: bool = False
    checks: list[CheckResult] = field(default_factory=list)
    summary: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def spark(self) -> SparkSession:
        return self.warehouse.spark

    def begin(self) -> None:
        """Give the run its row in `runs` now, so that a kill leaves one."""
        if not self.begun:
            _store(self, "unfinished", "The run has not finished: it is still going, or it was killed.")
            self.begun = True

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
    """Take the lock and a Spark session, and keep a row in `runs`. `spark` is a caller's own session."""
    started = datetime.now(UTC)
    if as_of:
        settings.refuse_future(as_of)
    with access.write_lock(settings):
        # Its import takes as long as the JVM's start, so the two overlap.
        importing = threading.Thread(target=great_expectations)
        importing.start()
        warehouse = access.open_warehouse(session.start(settings, spark), settings)
        importing.join()
        run_id = f"{started:%Y%m%dT%H%M%S}-{secrets.token_hex(3)}"
        run = Run(settings, warehouse, run_id, as_of, accept_shrink, command, started)
        with warehouse.shared_lock(), _recorded(run), releasing(run.spark):
            yield run


@contextmanager
def _recorded(run: Run) -> Iterator[None]:
    # Bad input to a new site leaves no tables behind.
    if access.may_exist(run.settings) and run.warehouse.exists(RUNS):
        run.begin()
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        if run.begun or isinstance(error, CheckFailed):
            with suppress(Exception):
                _end(run, *_ending(run, error))
        raise
    _end(run, "succeeded", "\n".join(run.summary))


def _ending(run: Run, error: BaseException) -> tuple[str, str]:
    """Return the status and message of a run that has raised an error."""
    if isinstance(error, KeyboardInterrupt):
        return "killed", "The run was interrupted."
    if not isinstance(error, UserError):
        return "failed", describe(error)
    return {CheckFailed: "check_failed", PartlyDone: "partial"}.get(type(error), "failed"), str(error)


def _end(run: Run, status: str, message: str) -> None:
    warehouse = run.warehouse
    writes = [partial(_store, run, status, message, datetime.now(UTC))]
    if run.checks:
        results = [asdict(result) | {"run_id": run.id} for result in run.checks]
        writes.append(partial(warehouse.append, DATA_QUALITY, warehouse.rows(DATA_QUALITY, results).coalesce(1)))
    in_parallel(run.spark, lambda write: write(), writes)


def _store(run: Run, status: str, message: str, finished_at: datetime | None = None) -> None:
    """Write the run's row. This run holds the lock, so any other that is unfinished was killed."""
    own = {"run_id": run.id, "command": run.command, "as_of": run.as_of, "started_at": run.started_at}
    own |= {"finished_at": finished_at, "status": status, "message": message}
    others = run.warehouse.read(RUNS).where(F.col("run_id") != run.id)
    marks = {"status": "killed", "message": "The run was killed before it could finish. Every table is whole."}
    dead = F.col("status") == "unfinished"
    others = others.withColumns({name: F.when(dead, text).otherwise(F.col(name)) for name, text in marks.items()})
    run.warehouse.overwrite(RUNS, others.unionByName(run.warehouse.rows(RUNS, [own])).coalesce(1))
