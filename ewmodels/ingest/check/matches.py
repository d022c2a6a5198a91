"""Reports how well the tables fit together. Only counts are shown, never a student's id."""

from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.roster import with_course
from ewmodels.academic.tables import ASSIGNMENTS, COURSES, ENROLLMENTS, GRADES, STUDENTS, SUBMISSIONS, TERMS
from ewmodels.ingest import unmatched
from ewmodels.ingest.check.findings import MOST_LISTED, Findings
from ewmodels.ingest.events.identities import Identities
from ewmodels.ingest.events.repeats import source_name
from ewmodels.ingest.records.pending import PendingTables
from ewmodels.runtime.frames import stack

GOOD_MATCH = 0.9
ENROLLMENT = ["student_id", "course_id"]


@dataclass(frozen=True)
class Link:
    label: str
    rows: DataFrame
    to: DataFrame
    on: list[str]
    fix: str
    essential: bool = False
    """Whether nothing can be scored when no row matches."""


def show_matches(pending: PendingTables, events: DataFrame, findings: Findings) -> None:
    links = _links(pending, events)
    counts = {row.label: row for row in stack([_count(link) for link in links]).collect()}
    rows = []
    for link in links:
        count = counts[link.label]
        if not count.rows:
            continue
        rows.append((link.label, count.exact, count.rows, f"{count.exact / count.rows:.1%}"))
        if count.exact < GOOD_MATCH * count.rows:
            fix = link.fix
            if count.loose > count.exact:
                fix = f"{count.loose - count.exact:,} more differ only in leading zeros, case or punctuation."
            verdict = findings.blocking if link.essential and not count.exact else findings.advice
            verdict.append(f"{link.label}: only {count.exact:,} of {count.rows:,}. {fix}")
    findings.show("Ids", ["what", "matching", "of", "share"], rows)


def show_unmatched(
    pending: PendingTables, events: DataFrame, identities: Identities | None, findings: Findings
) -> None:
    settings = pending.intake.settings
    parts = [unmatched.from_submissions(pending.now(SUBMISSIONS), pending.now(ASSIGNMENTS), settings.zone)]
    if identities:
        parts.append(
            unmatched.from_held(identities.with_students(events.where("match = 'none'")), identities.rows, settings)
        )
        events = events.where("match = 'enrolled'")
    parts.append(unmatched.from_events(events, F.coalesce("count", F.lit(1)), source_name()))
    counts = unmatched.Unmatched(stack(parts), pending.now(ENROLLMENTS), pending.now(COURSES)).counts()
    names = ["source", "table_name", "course_id", "ids", "rows", "likely_cause"]
    more = [f"and {len(counts) - MOST_LISTED:,} more"] * (len(counts) > MOST_LISTED)
    findings.show(
        "Rows that match no enrolment", names, [[row[n] for n in names] for row in counts[:MOST_LISTED]], more
    )
    findings.advice += unmatched.look_alike_sentences(counts)


def _links(pending: PendingTables, events: DataFrame) -> list[Link]:
    courses, enrollments, grades = pending.now(COURSES), pending.now(ENROLLMENTS), pending.now(GRADES)
    people = enrollments.select("student_id").distinct()
    work = pending.now(SUBMISSIONS).join(
        pending.now(ASSIGNMENTS).select("assignment_id", "course_id"), "assignment_id", "left"
    )
    same_ids = "Export both with the same ids."
    active = (
        events.where("match in ('enrolled', 'none') and not kind <=> 'void'") if "match" in events.columns else events
    ).groupBy(*ENROLLMENT)
    events_fix = same_ids
    if "match" in events.columns:
        events_fix = (
            "The rest are held until they match. They may be in courses that are left out; otherwise see the source's "
            "`shard`, or its `student_pattern` and `course_pattern`."
        )
    links = [
        Link("Courses in a known term", courses, pending.now(TERMS), ["term_id"], "Add their terms to `terms`.", True),
        Link("Enrolments in a known course", enrollments, courses, ["course_id"], same_ids, True),
        Link("Assignments in a known course", pending.now(ASSIGNMENTS), courses, ["course_id"], same_ids),
        Link("Submissions to a known assignment by an enrolled student", work, enrollments, ENROLLMENT, same_ids),
        Link(
            "Events of an enrolled student",
            active.agg(F.count("*").alias("times")),
            enrollments,
            ENROLLMENT,
            events_fix,
        ),
    ]
    column = "Set the LMS's `student_id_column` to the id that the registrar uses." if pending.gradebooks else same_ids
    if pending.gradebooks:
        unnamed = F.substring_index("student_id", ":", 1).isin(list(pending.gradebooks))
        links.append(
            Link(
                "Students with an SIS id",
                people,
                people.where(~unnamed),
                ["student_id"],
                f"The others are scored under the LMS's id. {column}",
            )
        )
    if STUDENTS in pending.tables:
        links.append(Link("Enrolled students in `students`", people, pending.now(STUDENTS), ["student_id"], column))
    if GRADES in pending.tables:
        taken = with_course(enrollments, courses.select("course_id", "term_id", "course_code"))
        links += [
            Link("Enrolled students with a transcript", people, grades, ["student_id"], column),
            Link(
                "Enrolments on a transcript, in terms that it covers",
                taken.join(grades, "term_id", "left_semi"),
                grades,
                ["student_id", "term_id", "course_code"],
                "The others get no registrar's grade. Map codes with a `crosswalk` or a `section_pattern`.",
            ),
            Link(
                "Courses in a term that transcripts cover",
                courses,
                grades,
                ["term_id"],
                "Map terms with a `crosswalk` or a `section_pattern`.",
            ),
        ]
    return links


def _count(link: Link) -> DataFrame:
    """Count the rows that match, both exactly as ingest does, and as if a spreadsheet had not changed the ids."""

    key, loose_key = F.struct(*link.on), F.concat_ws("\t", *map(unmatched.loosely, link.on))
    spellings = link.to.groupBy(loose_key.alias("loose")).agg(F.collect_set(key).alias("spellings"))
    times = F.col("times") if "times" in link.rows.columns else F.lit(1)
    return (
        link.rows.select(key.alias("key"), loose_key.alias("loose"), times.alias("times"))
        .join(spellings, "loose", "left")
        .agg(
            F.lit(link.label).alias("label"),
            F.sum("times").alias("rows"),
            F.sum(F.when(F.array_contains("spellings", F.col("key")), F.col("times")).otherwise(0)).alias("exact"),
            F.sum(F.when(F.col("spellings").isNotNull(), F.col("times")).otherwise(0)).alias("loose"),
        )
    )
