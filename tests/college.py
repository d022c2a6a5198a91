"""A college of five students, written straight into the tables."""

from datetime import UTC, date, datetime
from functools import cached_property

from pyspark.sql import functions as F

from ewmodels.risk.inputs import FACTORS
from ewmodels.runs.run import Run
from ewmodels.runtime import session
from ewmodels.runtime.threads import in_parallel
from ewmodels.serving.publish.stage import publish
from ewmodels.warehouse.access import open_warehouse
from ewmodels.warehouse.declaration import all_tables
from tests.sites import SiteFolder

ANN, BEN, CAT, DAN, EVE = "ann-70311", "ben-70422", "cat-70533", "dan-70644", "eve-70755"
MARKUP = '<img src=x onerror="document.title=1"> & </td><script>alert(1)</script>'
FORMULA = "=1+1"
SPRING = date(2025, 5, 1)


def october(day):
    return date(2025, 10, day)


def rows(names, *values):
    return [dict(zip(names.split(), row, strict=True)) for row in values]


ROSTER = [(ANN, "MATH-F"), (ANN, "HIST-F"), (BEN, "MATH-F"), (CAT, "MATH-F"), (CAT, "ART-F")]
INPUTS = {
    "terms": rows(
        "term_id start_date end_date",
        ("2025SP", date(2025, 1, 13), date(2025, 5, 9)),
        ("2025FA", date(2025, 8, 25), date(2025, 12, 12)),
        ("2026SP", date(2026, 1, 12), date(2026, 5, 8)),
    ),
    "courses": rows(
        "course_id term_id course_code title department",
        ("BIO-S", "2025SP", "BIO", "Biology", "Science"),
        ("MATH-F", "2025FA", "MATH", "Calculus", "Science"),
        ("HIST-F", "2025FA", "HIST", MARKUP, FORMULA),
        ("ART-F", "2025FA", "ART", None, None),
    ),
    "enrollments": [
        *rows("student_id course_id", *ROSTER),
        *rows("student_id course_id outcome", (ANN, "BIO-S", "fail"), (BEN, "BIO-S", "fail")),
        {"student_id": DAN, "course_id": "MATH-F", "dropped_at": datetime(2025, 9, 10, 12, tzinfo=UTC)},
    ],
    # The registrar's word on Ben replaces the LMS's.
    "grades": rows(
        "student_id term_id course_code grade",
        (BEN, "2025SP", "BIO", "B"),
        (ANN, "2026SP", "STAT", None),
        (ANN, "2026SP", "LAW", None),
        (EVE, "2026SP", "STAT", None),
    ),
    "students": rows(
        "student_id adviser_id program", (ANN, "kim", "Nursing"), (BEN, "kim", "Law"), (CAT, "lee", 'a "b",\nc')
    ),
}


def score(night, student, course, risk, run="run-1", **more):
    """Flagged from 0.5, and all of it down to missing work."""
    spring, flagged = course == "BIO-S", risk is not None and risk >= 0.5
    return {
        "as_of": night,
        "term_id": "2025SP" if spring else "2025FA",
        "student_id": student,
        "course_id": course,
        "risk": risk,
        "risk_band": "unscored" if risk is None else "high" if flagged else "low",
        "at_risk": flagged,
        "reason_1": f"{3 * flagged} assignments missing",
        "method": "no-data" if risk is None else "cr-node",
        "model_version": "risk-1",
        "run_id": run,
        "backfilled": False,
        "flag_threshold": 0.5,
        "base_risk": 0.2,
        **{f"contribution_{factor}": 0.0 for factor in FACTORS},
        "contribution_missing_work": risk and risk - 0.2,
        "num_missing": 3 * flagged,
        "norm_num_missing": 0,
        "day_of_course": (night - (date(2025, 1, 13) if spring else date(2025, 8, 25))).days,
        **more,
    }


def night(day, *risks, run="run-1"):
    """The risks of `ROSTER` on a day of October."""
    return [score(october(day), *who, risk, run) for who, risk in zip(ROSTER, risks, strict=True)]


def forecast(as_of, term, student, code, chance, run="run-f"):
    return {
        "as_of": as_of,
        "term_id": term,
        "student_id": student,
        "course_code": code,
        "predicted_grade": 2.0,
        "grade_low": 1.0,
        "grade_high": 3.0,
        "fail_probability": chance,
        "at_risk": chance >= 0.5,
        "method": "a2gp",
        "model_version": "grades-1",
        "run_id": run,
    }


SCORES = [
    score(SPRING, ANN, "BIO-S", 0.9),
    score(SPRING, BEN, "BIO-S", 0.1),
    *night(1, 0.6, 0.3, 0.7, 0.2, None),
    *night(5, 0.6, 0.3, 0.4, 0.2, None),
    *(
        row | {"risk_change_7d": 0.5 if row["student_id"] == BEN else None}
        for row in night(12, 0.6, 0.8, 0.9, 0.3, None)
    ),
]
FORECASTS = [
    forecast(date(2025, 8, 20), "2025FA", ANN, "MATH", 0.4),
    forecast(october(3), "2026SP", ANN, "STAT", 0.1),
    forecast(october(10), "2026SP", ANN, "STAT", 0.7),
    forecast(october(10), "2026SP", ANN, "LAW", 0.2),
    forecast(october(10), "2026SP", EVE, "STAT", 0.6),
]


class College(SiteFolder):
    FILLED = (*INPUTS, "course_risk", "grade_forecast")

    @cached_property
    def warehouse(self):
        return open_warehouse(session.start(self.settings), self.settings)

    def fill(self, **tables):
        self.configure()
        self.settings.warehouse.path.mkdir()
        self.put(**INPUTS | {"course_risk": SCORES, "grade_forecast": FORECASTS} | tables)
        return self

    def configure(self, text=""):
        source = '[sources.tables]\nkind = "tables"\npath = "exports"\n'
        (self.folder / "ew.toml").write_text(f'timezone = "UTC"\nsimulated = true\n{source}{text}')

    def put(self, where=None, **tables):
        def write(name):
            table = all_tables()[name]
            self.warehouse.overwrite(table, self.warehouse.rows(table, tables[name]).coalesce(1), where)

        in_parallel(self.warehouse.spark, write, tables)

    def put_night(self, day, scores):
        self.put(F.col("as_of") == day, course_risk=scores)

    def publish(self, scored_through=None):
        run = Run(self.settings, self.warehouse, "run-p")
        publish(run, scored_through)
        return run

    def pairs(self, query):
        return [tuple(row.values()) for row in self.sql(query)]

    def versions(self):
        return {name: self.warehouse.version(table) for name, table in all_tables().items()}
