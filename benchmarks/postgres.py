"""Times publishing nights of made-up scores, to Iceberg and then to PostgreSQL, beside row-by-row inserts.

    python -m benchmarks.postgres [--enrolments 100000]

It starts a server of its own, with PostgreSQL's default settings.
"""

import argparse
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path

from pyspark.sql import functions as F

from ewmodels.academic import tables as inputs
from ewmodels.risk.inputs import FACTORS
from ewmodels.risk.tables import COURSE_RISK, RISK_REASONS
from ewmodels.runs.run import Run, open_run
from ewmodels.serving.postgres import copy as postgres
from ewmodels.serving.publish.stage import publish
from ewmodels.settings.serving import PASSWORD_VARIABLE
from ewmodels.settings.site import Settings, parse
from ewmodels.warehouse.reader import Reader
from tests.conftest import Postgres

NIGHTS = [date(2025, 10, 1) + timedelta(n) for n in range(4)]


def seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def write_night(run: Run, night: date, enrollments: int) -> None:
    """Four courses a student, 50 students a course, and inputs that are all delivered again each night."""
    warehouse, courses = run.warehouse, max(enrollments // 50, 4)
    roster = run.spark.range(enrollments).selectExpr(
        "format_string('S%07d', id div 4) as student_id",
        f"format_string('COURSE%04d-2025FA', id % {courses}) as course_id",
        "'2025FA' as term_id",
    )
    term = {"term_id": "2025FA", "start_date": date(2025, 8, 25), "end_date": date(2025, 12, 12)}
    warehouse.overwrite(inputs.TERMS, warehouse.rows(inputs.TERMS, [term]))
    warehouse.overwrite(inputs.ENROLLMENTS, roster)
    offerings = roster.select("course_id", "term_id").distinct()
    named = offerings.selectExpr("*", "left(course_id, 10) as course_code", "substr(course_id, 9, 2) as department")
    warehouse.overwrite(inputs.COURSES, named)
    students = roster.select("student_id").distinct()
    warehouse.overwrite(inputs.STUDENTS, students.selectExpr("*", "right(student_id, 2) as adviser_id"))
    values = {c.name: F.rand(n) * 40 for n, c in enumerate(COURSE_RISK.columns) if c.type == "float"}
    values |= {f"contribution_{factor}": F.rand(n) / 20 for n, factor in enumerate(FACTORS)}
    reason = "'12 page views in the last 14 days (typical classmate: ' || int(rand(1) * 200) || ')'"
    scores = roster.withColumns(values | {"risk": F.rand(night.day)}).selectExpr(
        "*",
        *(f"date'{night}' as as_of", f"'run-{night}' as run_id", "'cr-node' as method", "false as backfilled"),
        *("risk > 0.8 as at_risk", "if(risk > 0.8, 'high', 'low') as risk_band", "0.2 as base_risk"),
        *(f"{reason} as reason_{n}" for n in (1, 2, 3)),
    )
    warehouse.overwrite(COURSE_RISK, scores.orderBy(F.rand(0)), F.col("as_of") == night)


def compare_with_inserts(server: Postgres, settings: Settings) -> None:
    """The largest table's night, into empty tables with the same key."""
    rows = Reader(settings).query("from risk_reasons where as_of = ?", [NIGHTS[-1]])
    values = list(zip(*rows.select(RISK_REASONS.names).to_pydict().values(), strict=True))
    files = postgres.WarehouseFiles.find(settings).files["risk_reasons", str(NIGHTS[-1])]
    with server.connect() as connection:
        for schema in ("copied", "inserted"):
            connection.execute(f"CREATE SCHEMA {schema}")
            connection.execute(f"CREATE TABLE {schema}.risk_reasons (LIKE ew.risk_reasons INCLUDING ALL)")
        with connection.transaction():
            copied = sum(seconds(postgres.copy_file, connection, "copied", RISK_REASONS, file) for file in files)
        with connection.transaction():
            insert = f"INSERT INTO inserted.risk_reasons VALUES ({', '.join(['%s'] * len(values[0]))})"
            inserted = seconds(connection.cursor().executemany, insert, values)
    print(f"{len(values):,} reasons: {copied:.1f} s as loaded, {inserted:.1f} s as pipelined inserts", end=" ")
    print(f"({inserted / copied:.1f} times as long)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--enrollments", type=int, default=100_000)
    enrollments = parser.parse_args().enrollments
    server = Postgres()
    server.start()
    os.environ[PASSWORD_VARIABLE] = server.password
    try:
        with tempfile.TemporaryDirectory(prefix="ew-") as folder:
            file = Path(folder) / "ew.toml"
            plain, copied = parse({}, file), parse({"postgres": {"url": server.url()}}, file)
            with open_run(plain, "benchmark") as run:
                for night in NIGHTS:
                    write_night(run, night, enrollments)
                    derived = seconds(publish, run)
                    loaded = seconds(lambda: print(postgres.load(copied)))
                    print(f"{night}: {derived:.1f} s to Iceberg, {loaded:.1f} s to PostgreSQL", flush=True)
            compare_with_inserts(server, copied)
    finally:
        server.stop()
        shutil.rmtree(server.folder)


if __name__ == "__main__":
    main()
