"""Declares the tables that record what ingest has read, what it derived, and what it could not use."""

from dataclasses import replace

from ewmodels.academic.tables import (
    COURSE_ID,
    COURSES,
    DAY,
    ENROLLMENTS,
    EVENTS,
    LMS_COURSE,
    LMS_USER,
    SOURCE_FILE,
    STUDENT_ID,
    SUBMISSIONS,
)
from ewmodels.runs.tables import RUN_ID
from ewmodels.warehouse.declaration import Column, Table

SOURCE_FILES = Table(
    "source_files",
    "The ledger: one row a file that has been loaded. It commits last, so an interrupted ingest reads the file again.",
    (
        SOURCE_FILE,
        Column("part", "string", "Which of the export's tables the file holds."),
        Column("size", "bigint", "Bytes."),
        Column("modified_ns", "bigint", "Modification time, in nanoseconds since 1970."),
        Column("digest", "string", "SHA-256 of the content, uncompressed."),
        Column("settings", "string", "A digest of the settings it was read with."),
        Column("copy_of", "string", "The file with the same content, for whose sake this one was skipped."),
        Column("days", "array<date>", "The days of its events."),
        Column("merged", "boolean", "Whether its events may stand in for the same ones in other files."),
        Column("timezone", "string", "The time zone it was read in."),
        RUN_ID,
        Column("rolling", "boolean", "Whether it has been seen to hold only recent days, so that earlier ones stay."),
        Column("reader_version", "int", "The version of the code that read it. A later version reads it again."),
        Column("notation", "array<string>", "The settings that said how to read its dates and numbers."),
    ),
    key=("source_file",),
)

FILE_COUNTS = Table(
    "file_counts",
    "One row a file and table: `rows_read` = `loaded` + `duplicates` + `left_out` + `quarantined`. "
    "A file that is not read has one row, with no counts.",
    (
        SOURCE_FILE,
        Column("table_name", "string", "The table that the rows are for. For an LMS, its own table."),
        Column("rows_read", "bigint", "The file's rows, without its header, titles and empty rows."),
        Column("loaded", "bigint", "The rows that are stored, or for an LMS's own table, that its gradebook draws on."),
        Column("duplicates", "bigint", "The rows that repeat another row, in this file or in another."),
        Column("left_out", "bigint", "The rows that a rule leaves out, such as those that a later file corrects."),
        Column("quarantined", "bigint", "The rows that cannot be used. Table `quarantine` has them."),
        Column("placeholders", "bigint", "The values, such as `N/A` or 1970-01-01, that were read as empty."),
        Column("reasons", "string", "The last three counts by rule, problem or column, as JSON."),
        Column("unread_because", "string", "Why the file is not read."),
    ),
    key=("source_file", "table_name"),
)

EVENT_COVERAGE = Table(
    "event_coverage",
    "One row a source and day with views. Features also judge each day by its hours and by each class's own turnout.",
    (
        Column("source", "string", "The source's name in the settings.", required=True),
        DAY,
        Column("events", "bigint", "Views that day."),
        Column("first_block", "int", "The first four-hour block with a view."),
        Column("last_block", "int", "The last four-hour block with a view."),
        Column("covered", "boolean", "Whether the site's volume, or the settings, show the day as a usual one."),
    ),
    key=("source", "day"),
)

QUARANTINE = Table(
    "quarantine",
    "Rows that could not be read, or whose score could not be true, kept with the reason.",
    (
        Column("table_name", "string", "The table it was meant for."),
        SOURCE_FILE,
        Column("student_id", "string", "The student, where the row names one."),
        Column("problem", "string", "Why it was set aside."),
        Column("record", "string", "The row as it was read, as JSON."),
        RUN_ID,
    ),
)

UNMATCHED_IDS = Table(
    "unmatched_ids",
    "The events and submissions that belong to no enrolment, since the newest night's courses began. It holds no id.",
    (
        Column("source", "string", "The source's name in the settings."),
        Column("table_name", "string", "What the rows are.", one_of=(EVENTS.name, SUBMISSIONS.name)),
        Column("course_id", "string", "The course. Empty if that is unknown too."),
        Column("likely_cause", "string", "Why the rows seem to match nobody."),
        Column("ids", "bigint", "The different students that they name."),
        Column("rows", "bigint", "The events or submissions."),
        Column("share", "double", "Those rows, over all that the source gave for the course, or if unknown, for any."),
    ),
    key=("source", "table_name", "course_id", "likely_cause"),
)

KNOWN_STUDENT = Column("student_id", "string", "The student, where the user is known to be one.")

LMS_IDENTITIES = Table(
    "lms_identities",
    "One row a user and course of a log: the enrolment that their events belong to. Both ids are empty for staff.",
    (
        LMS_USER,
        LMS_COURSE,
        KNOWN_STUDENT,
        Column("course_id", "string", "The course."),
        Column("since", "date", "The first day of the match, where the log's course has had an earlier offering."),
        Column("until", "date", "Its last day, where that course has had a later one."),
    ),
    key=("lms_user", "lms_course", "until"),
)

FORMER_IDS = Table(
    "former_ids",
    "One row a course and id that an LMS's user had before. Rows that earlier runs wrote are under that id.",
    (
        Column("former_id", "string", "The id that they had.", required=True),
        COURSE_ID,
        replace(STUDENT_ID, description="The id that they have now."),
        LMS_USER,
        replace(RUN_ID, description="The run that found the change. Runs' ids sort in the order of time."),
    ),
    key=("former_id", "course_id", "lms_user", "run_id"),
)

HELD_EVENTS = Table(
    "held_events",
    "Events that match no enrolment. They move to `events` when the roster catches up.",
    (
        KNOWN_STUDENT,
        LMS_USER,
        LMS_COURSE,
        EVENTS.column("occurred_at"),
        Column("kind", "string", "As in `events`; `void` cancels the event that has this id."),
        EVENTS.column("event_id"),
        DAY,
        SOURCE_FILE,
    ),
    partition_by="day",
)

REGISTRAR_COURSES = replace(
    COURSES,
    name="registrar_courses",
    description="Beside an LMS: the registrar's `courses`, before the two are blended.",
)
REGISTRAR_ENROLLMENTS = replace(
    ENROLLMENTS,
    name="registrar_enrollments",
    description="Beside an LMS: the registrar's `enrollments`, before the two are blended.",
)

ACTIVITY_WINDOWS = Table(
    "activity_windows",
    "One row a student, course and local four-hour block in which something happened.",
    (
        STUDENT_ID,
        COURSE_ID,
        Column("window_start", "timestamp", "When the block began.", required=True),
        Column("page_views", "bigint", "Views in the block.", required=True, between=(0, None)),
        Column("day_views", "bigint", "The whole day's views, on its first block in which the student acted."),
        Column("student_messages", "int", "Messages from the student.", required=True, between=(0, None)),
        Column("instructor_messages", "int", "Messages to the student.", required=True, between=(0, None)),
        Column("active_slots", "int", "Five-minute slots in which the student acted.", required=True, between=(0, 48)),
        DAY,
        Column("block", "int", "The block of the local day: 0 starts at midnight.", required=True, between=(0, 5)),
    ),
    key=("student_id", "course_id", "window_start"),
    partition_by="day",
)
