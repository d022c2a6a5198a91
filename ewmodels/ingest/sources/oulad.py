"""Reads the Open University Learning Analytics Dataset, as a zip or a folder of its CSV files."""

import csv
import zipfile
from collections.abc import Mapping
from pathlib import Path

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.tables import ASSIGNMENTS, COURSES, ENROLLMENTS, EVENTS, SIGNALS, STUDENTS, SUBMISSIONS, TERMS
from ewmodels.errors import UserError
from ewmodels.ingest.reading.source_file import SourceFile, refuse_large_unpacked
from ewmodels.ingest.sources.source import Delivery, Loaded, Source

COURSE = ("code_module", "code_presentation")
AUDIT = ("gender", "region", "highest_education", "imd_band", "age_band", "disability")
# Each file's text columns, then its numeric ones.
FILES = {
    "courses": (COURSE, ("module_presentation_length",)),
    "assessments": ((*COURSE, "id_assessment", "assessment_type"), ("date", "weight")),
    "studentInfo": ((*COURSE, "id_student", "final_result", *AUDIT), ("num_of_prev_attempts", "studied_credits")),
    "studentRegistration": ((*COURSE, "id_student"), ("date_registration", "date_unregistration")),
    "studentAssessment": (("id_assessment", "id_student"), ("date_submitted", "score")),
    "studentVle": ((*COURSE, "id_student"), ("date", "sum_click")),
}
QUALIFICATIONS = (
    *("No Formal quals", "Lower Than A Level", "A Level or Equivalent"),
    *("HE Qualification", "Post Graduate Qualification"),
)
"""The values of `highest_education`, which the signal `entry_qualification` numbers from 1 to 5."""
# OULAD has no time of day.
NOON = 12 * 3600
END_OF_DAY = 24 * 3600 - 1


class Oulad(Source):
    def files(self, known: Mapping[str, Loaded]) -> list[SourceFile]:
        paths = [self.path] if self.path.is_file() else [self._find(self.path, part) for part in FILES]
        return [SourceFile(f"{self.name}/{path.name}", path, "oulad") for path in paths]

    def is_metadata(self, file: SourceFile) -> bool:
        return self.path.is_file() or file.relative.stem in (*FILES, "vle")

    def read(self, files: list[SourceFile]) -> list[Delivery]:
        """Read OULAD into the input tables. The files describe one another, so a change to any of them reloads all."""
        folder = self._unzip(self.scratch) if self.path.is_file() else self.path
        raw = {part: self._csv(folder, part) for part in FILES}
        course_id = F.concat_ws("-", *COURSE).alias("course_id")
        student_id = F.col("id_student").alias("student_id")
        term_id = F.col("code_presentation").alias("term_id")

        courses = raw["courses"].select(
            course_id,
            term_id,
            F.col("code_module").alias("course_code"),
            _start().alias("start_date"),
            F.date_add(_start(), F.col("module_presentation_length").cast("int")).alias("end_date"),
            "problem",
        )
        terms = courses.groupBy("term_id").agg(
            F.min("start_date").alias("start_date"), F.max("end_date").alias("end_date")
        )
        registrations = raw["studentRegistration"].withColumnRenamed("problem", "registration_problem")
        registered = raw["studentInfo"].join(registrations, [*COURSE, "id_student"], "left")
        enrollments = registered.select(
            student_id,
            course_id,
            self._moment("date_registration", NOON).alias("enrolled_at"),
            self._moment("date_unregistration", NOON).alias("dropped_at"),
            F.replace(F.lower("final_result"), F.lit("distinction"), F.lit("pass")).alias("outcome"),
            F.col("num_of_prev_attempts").alias("earlier_attempts"),
            F.col("studied_credits").alias("credit_load"),
            F.coalesce("problem", "registration_problem").alias("problem"),
        )
        qualification = F.array_position(F.lit(list(QUALIFICATIONS)), F.col("highest_education"))
        signals = registered.select(
            student_id,
            course_id,
            F.lit("entry_qualification").alias("name"),
            F.nullif(qualification, F.lit(0)).alias("value"),
            F.coalesce(self._moment("date_registration", NOON), F.date_sub(_start(), 1)).alias("known_at"),
        )
        students = (
            raw["studentInfo"].groupBy(student_id).agg(F.min_by(F.to_json(F.struct(*AUDIT)), _start()).alias("audit"))
        )
        exam = F.col("assessment_type") == "Exam"
        of_its_type = Window.partitionBy(*COURSE, "assessment_type").orderBy(F.asc_nulls_last("date"), "id_assessment")
        assignments = raw["assessments"].select(
            F.col("id_assessment").alias("assignment_id"),
            course_id,
            self._moment("date", END_OF_DAY).alias("due_at"),
            F.lit(100.0).alias("points_possible"),
            "weight",
            (~exam).alias("expects_submission"),
            # OULAD does not say which assessments are optional, so each counts as set work.
            F.lit(True).alias("compulsory"),
            F.concat_ws(" ", "assessment_type", F.when(~exam, F.row_number().over(of_its_type))).alias("title"),
            "problem",
        )
        presentations = raw["assessments"].select("id_assessment", "code_presentation")
        submissions = (
            raw["studentAssessment"]
            .join(F.broadcast(presentations), "id_assessment", "left")
            .select(
                student_id,
                F.col("id_assessment").alias("assignment_id"),
                self._moment("date_submitted", NOON).alias("submitted_at"),
                "score",
                "problem",
            )
        )
        events = raw["studentVle"].select(
            student_id,
            course_id,
            self._moment("date", NOON).alias("occurred_at"),
            F.col("sum_click").alias("count"),
            "problem",
        )
        every = self.files({})
        return [
            Delivery(table, rows.withColumn("source_file", F.lit(self._named(every, part))), every)
            for table, rows, part in (
                (TERMS, terms, "courses"),
                (COURSES, courses, "courses"),
                (ENROLLMENTS, enrollments, "studentInfo"),
                (STUDENTS, students, "studentInfo"),
                (SIGNALS, signals, "studentInfo"),
                (ASSIGNMENTS, assignments, "assessments"),
                (SUBMISSIONS, submissions, "studentAssessment"),
                (EVENTS, events, "studentVle"),
            )
        ]

    def _moment(self, day_of_course: str, second: int) -> Column:
        local = (F.unix_date(_start()) + F.col(day_of_course)).cast("long") * 86400 + second
        return F.to_utc_timestamp(F.timestamp_seconds(local), self.zone)

    def _csv(self, folder: Path, part: str) -> DataFrame:
        path = self._find(folder, part)
        with path.open(encoding="utf-8-sig", newline="") as file:
            header = next(csv.reader(file), [])
        texts, numbers = FILES[part]
        if missing := [name for name in (*texts, *numbers) if name not in header]:
            raise UserError(
                f"{path.name} in {self.path} lacks the column {', '.join(missing)}. Use OULAD as published."
            )
        rows = self.spark.read.csv(str(path), ", ".join(f"`{name}` string" for name in header), header=True)
        # One published copy writes a missing value as a question mark.
        value = {name: F.nullif(F.col(name), F.lit("?")) for name in (*texts, *numbers)}
        unread = [
            F.when(
                value[name].isNotNull() & value[name].try_cast("float").isNull(),
                f"`{name}` of {path.name} is not a number",
            )
            for name in numbers
        ]
        return rows.select(
            *(value[name].alias(name) for name in texts),
            *(value[name].try_cast("double").alias(name) for name in numbers),
            F.coalesce(*unread).alias("problem"),
        )

    def _find(self, folder: Path, part: str) -> Path:
        for path in sorted(folder.rglob(f"{part}.csv")):
            return path
        raise UserError(f"{self.path} has no {part}.csv. Point the source at the complete OULAD, as a zip or a folder.")

    def _unzip(self, scratch: Path) -> Path:
        try:
            with zipfile.ZipFile(self.path) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
                refuse_large_unpacked(self.path, unpacked, self.path.stat().st_size)
                archive.extractall(scratch / self.name)
        except zipfile.BadZipFile as error:
            raise UserError(f"{self.path} cannot be unzipped ({error}). Download OULAD again.") from None
        return scratch / self.name

    @staticmethod
    def _named(files: list[SourceFile], part: str) -> str:
        return next((file.name for file in files if file.local.stem == part), files[0].name)


def _start() -> Column:
    """Return a presentation's first day.

    The letter is the month: 2014B starts on 1 February 2014, and 2014J on 1 October.
    """
    presentation = F.col("code_presentation")
    year = F.substring(presentation, 1, 4).try_cast("int")
    month = F.ascii(F.substring(presentation, 5, 1)) - ord("A") + 1
    return F.when(month.between(1, 12), F.make_date(year, month, F.lit(1)))
