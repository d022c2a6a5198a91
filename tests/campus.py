"""The smallest site on which every nightly check has something to judge: 30 students."""

import csv
import os
from datetime import date, timedelta

from ewmodels.warehouse.declaration import all_tables
from ewmodels.warehouse.reader import Reader
from tests.sites import SiteFolder

FIRST_NIGHT, SECOND_NIGHT = date(2025, 11, 1), date(2025, 11, 2)
STUDENTS = [f"zq{n:04}x" for n in range(30)]
LOGS = ("runs", "data_quality", "model_metrics", "source_files")


class Campus(SiteFolder):
    def found(self, settings="", first_night=FIRST_NIGHT, repeats=1):
        """Write ew.toml, and the exports that the first night needs."""
        (self.folder / "ew.toml").write_text(
            f'timezone = "America/Chicago"\n{settings}\n[sources.tables]\nkind = "tables"\npath = "exports"\n'
        )
        start = first_night - timedelta(12)
        self.deliver("terms.csv", "term_id,start_date,end_date", [("FA", start, start + timedelta(53))])
        self.deliver("courses.csv", "course_id,term_id,course_code", [("BIO-FA", "FA", "BIO")])
        self.deliver_roster(STUDENTS)
        for n in range(12):
            self.deliver_day(start + timedelta(n), repeats=repeats)
        return self

    def add_settings(self, settings):
        """`settings` are dotted keys, which must stand before the first table."""
        file = self.folder / "ew.toml"
        file.write_text(f"{settings}\n{file.read_text()}")

    def deliver(self, name, header, rows):
        file = self.exports / name
        file.parent.mkdir(exist_ok=True)
        with file.open("w", newline="") as out:
            csv.writer(out).writerows([header.split(","), *rows])
        # Old enough for the DAG's sensor to take the export as finished.
        os.utime(file, (file.stat().st_mtime - 600,) * 2)

    def deliver_roster(self, students):
        self.deliver("enrollments.csv", "student_id,course_id", [(student, "BIO-FA") for student in students])

    def deliver_day(self, day, until_hour=24, repeats=1):
        rows = [
            (student, "BIO-FA", f"{day}T{hour:02}:{(n + k) % 60:02}:{k // 60 % 60:02}")
            for n, student in enumerate(STUDENTS)
            for hour in (9, 13, 17, 21)
            if hour < until_hour and (n * 7 + day.day + hour) % 10 < 3 + n % 8
            for k in range(repeats)
        ]
        self.deliver(f"events/{day}.csv", "student_id,course_id,occurred_at", rows)

    def contents(self):
        """Every table but the logs, without the columns that name a run or a file's time."""
        reader, found = Reader(self.settings), {}
        for name, table in all_tables().items():
            if name not in LOGS:
                columns = [
                    f'round("{column.name}", 9)' if column.type == "double" else f'"{column.name}"'
                    for column in table.columns
                    if not column.name.endswith("run_id") and column.name != "delivered"
                ]
                rows = reader.query(f"select {', '.join(columns)} from {name} order by all")
                found[name] = repr(rows.to_pydict().values())
        return found

    def published(self):
        """What advisers see, as the nights in each table."""
        tables = ("course_risk", "course_risk_current", "risk_reasons")
        return {
            name: self.sql(f"select as_of, run_id, count(*) from {name} group by all order by all") for name in tables
        }
