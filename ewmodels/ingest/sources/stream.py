"""Reads files of JSON events with no standard layout, for Caliper and xAPI. The roster comes from another source."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ewmodels.academic.tables import EVENTS
from ewmodels.errors import UserError
from ewmodels.ingest.reading.conventions import Conventions
from ewmodels.ingest.reading.fields import listed_fields
from ewmodels.ingest.reading.files import json_lines
from ewmodels.ingest.reading.json_files import values_of_line
from ewmodels.ingest.reading.parsing import NOT_JSON, FieldParser
from ewmodels.ingest.reading.source_file import SourceFile
from ewmodels.ingest.sources.canvas.versions import local_id
from ewmodels.ingest.sources.lms import scoped
from ewmodels.ingest.sources.source import Delivery, Loaded, Source
from ewmodels.runtime.frames import stack
from ewmodels.settings.sources import CanvasSettings, LmsSettings, StreamSettings, for_spark

LAST_PART = r"([^/:=]+)/?$"
AFTER_COURSE = r"\bcourses?(?:/view\.php\?id=|[/:])(?:course-v1:)?([^/:?#&]+)"


class Stream(Source[StreamSettings]):
    lms: LmsSettings | None = None
    """The LMS whose ids the events use. With none they use the roster's."""

    @abstractmethod
    def parse(self, texts: DataFrame) -> DataFrame:
        """Parse each JSON `text` into event_id, actor, course, occurred_at (as text), kind, problem and note."""

    def files(self, known: Mapping[str, Loaded]) -> list[SourceFile]:
        found = [replace(file, part="events") for file in self.listing if file.format == "json"]
        if not found and not known:
            raise UserError(f"{self.path} holds no .json, .jsonl or .ndjson file. Correct `{self.settings.key}.path`.")
        return found

    def read(self, files: list[SourceFile]) -> list[Delivery]:
        by_depth = defaultdict(list)
        for file in files:
            by_depth[file.name.count("/")].append(file)
        texts = [json_lines(self.spark, alike, self.settings, self.scratch) for alike in by_depth.values()]
        return [Delivery(EVENTS, self.events(stack(texts)), files)]

    def events(self, documents: DataFrame) -> DataFrame:
        """Turn JSON documents into typed events.

        `documents` has `source_file` and a JSON `text`: an event, an array, an envelope or a page.
        """
        rows = self.parse(_one_event_a_row(documents))
        unreadable = F.when(F.col("text").isNull(), NOT_JSON)
        # Without an id, the nth copy of a text in one file is the same event as its nth copy in another.
        digest = F.md5("text")
        copy = F.row_number().over(Window.partitionBy("source_file", F.coalesce("event_id", digest)).orderBy(digest))
        wanted = F.col("note").isNull()
        rows = rows.select(
            F.coalesce("event_id", F.concat_ws("-", digest, copy)).alias("event_id"),
            scoped((self.lms or self.settings).name, self._own(self._student(F.col("actor")))).alias("lms_user"),
            self._own(self._course(F.col("course"))).alias("lms_course"),
            F.when(wanted, F.col("occurred_at")).alias("occurred_at"),
            "kind",
            "source_file",
            F.coalesce(unreadable, "problem").alias("problem"),
            F.col("note").alias("ignored"),
        )
        fields = listed_fields(
            "event_id:string lms_user:string lms_course:string occurred_at:timestamp kind:string ignored:string"
        )
        typed = FieldParser(Conventions(plain=frozenset({"occurred_at"})), self.zone, self.settings.key).typed(
            rows, fields
        )
        outside = (F.col("lms_user").isNull() | F.col("lms_course").isNull()) & (F.col("kind") != "void")
        return typed.withColumn("note", F.coalesce("ignored", F.when(outside, "no user or no course"))).drop("ignored")

    def identities(self, enrollments: DataFrame) -> DataFrame:
        """Return the roster under the names that events would give it. A name that fits two enrolments fits neither."""
        student, course = F.col("student_id"), F.col("course_id")
        names = [
            scoped(self.name, F.coalesce(self._student(student), student)).alias("lms_user"),
            F.coalesce(self._course(course), course).alias("lms_course"),
        ]
        return (
            enrollments.groupBy(*names)
            .agg(F.min(student).alias("student_id"), F.min(course).alias("course_id"), F.count("*").alias("fits"))
            .where("fits = 1")
            .drop("fits")
        )

    def kind(self, action: Column, built_in: Mapping[str, str]) -> tuple[Column, Column]:
        """Return an action's kind, and the note for one that is not counted.

        Only the last part of an IRI is compared.
        """
        kinds = {
            name.rsplit("/", 1)[-1].rsplit("#", 1)[-1].lower(): kind
            for name, kind in {**built_in, **self.settings.kinds}.items()
        }
        lookup = F.create_map(*(F.lit(text) for pair in kinds.items() if pair[1] != "ignore" for text in pair))
        kind = F.try_element_at(lookup, F.lower(F.regexp_extract(action, r"[^/#]*$", 0)))
        return kind, F.when(kind.isNull(), "neither a view nor a message")

    @property
    def course_mark(self) -> str:
        """A pattern that matches an IRI that names a course."""
        return for_spark(self.settings.course_pattern or AFTER_COURSE)

    def _student(self, actor: Column) -> Column:
        return _first_group(actor, self.settings.student_pattern or LAST_PART)

    def _course(self, course: Column) -> Column:
        if self.settings.course_pattern:
            return _first_group(course, self.settings.course_pattern)
        return F.coalesce(_first_group(course, AFTER_COURSE), _first_group(course, LAST_PART))

    def _own(self, name: Column) -> Column:
        if isinstance(self.lms, CanvasSettings):
            return F.coalesce(local_id(name.try_cast("bigint"), self.lms.shard).cast("string"), name)
        return name


def _one_event_a_row(lines: DataFrame) -> DataFrame:
    """Return a row for each event. A line that is not JSON gives one row with no `text`."""
    # Asking for strings keeps each nested object as its text, whatever its shape.
    values = F.coalesce(values_of_line(F.col("text"), "string"), F.array(F.lit(None)))
    # An event with no id is known by a hash of its text, so a line of one event keeps its spacing.
    line = F.col("text")
    as_given = F.transform(
        F.array(values),
        lambda found: F.when(
            line.startswith("{") & (F.array_size(F.array_compact(found)) == 1), F.array(line)
        ).otherwise(found),
    )
    items = lines.select("source_file", F.explode(as_given[0]).alias("text"))
    # A Caliper envelope, a page of xAPI statements, and one of Learning Locker's documents.
    wrapper = F.from_json("text", "data array<string>, statements array<string>, statement string")
    inside = F.coalesce(wrapper["data"], wrapper["statements"], F.array(F.coalesce(wrapper["statement"], "text")))
    return items.select("source_file", F.explode(inside).alias("text"))


def _first_group(text: Column, pattern: str) -> Column:
    return F.nullif(F.regexp_extract(text, for_spark(pattern), 1), F.lit(""))
