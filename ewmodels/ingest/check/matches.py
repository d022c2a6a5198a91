"""Reports how well the tables fit together. Only counts are shown, never a student's id."""

from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.roster import with_course
from ewmodels.academic.tables import ASSIGNMENTS, COURSES, ENROLLMENTS, GRADES, STUDENTS, SUBMISSIONS, TERMS
from ewmodels.ingest.check.findings import Findings
from ewmodels.ingest.records.pending import PendingTables
from ewmodels.runtime.frames import stack

GOOD_MATCH = 0.9
MOST_LISTED = 20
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


def show_terms(pending: PendingTables, events: DataFrame, findings: Findings) -> None:
    courses = pending.now(COURSES).select("course_id", "term_id")
    ended = F.coalesce("outcome", F.col("final_score").cast("string"))
    taken = (
        pending.now(ENROLLMENTS)
        .join(courses, "course_id")
        .groupBy("term_id")
        .agg(
            F.count_distinct("course_id").alias("courses"),
            F.count("*").alias("enrollments"),
            F.count("dropped_at").alias("dropped"),
            F.count(ended).alias("with a result"),
        )
    )
    graded = (
        pending.now(GRADES)
        .groupBy("term_id")
        .agg(F.count("*").alias("registrations"), F.count("grade").alias("graded"))
    )
    days = sorted(row.day for row in events.select("day").distinct().collect())
    terms = (
        pending.now(TERMS)
        .select("term_id", "start_date", "end_date")
        .join(taken, "term_id", "left")
        .join(graded, "term_id", "left")
    )
    rows = sorted(terms.collect(), key=lambda term: (term.start_date, term.term_id))
    logged = [sum(term.start_date <= day <= term.end_date for day in days) for term in rows]
    findings.show(
        "Terms",
        ["term", "start", "end", *terms.columns[3:], "days of logs"],
        [(*term, n) for term, n in zip(rows, logged, strict=True)],
    )
    if unlogged := [term.term_id for term, n in zip(rows, logged, strict=True) if term.enrollments and not n]:
        findings.advice.append(
            f"There are no logs for {', '.join(unlogged)}. Activity there counts as unknown, not as none."
        )
    today = pending.intake.settings.today()
    if any(term.enrollments for term in rows) and not any(term.start_date <= today <= term.end_date for term in rows):
        findings.advice.append(f"No term includes today ({today}), so `ew run` needs --as-of.")
    if not any(term.graded for term in rows):
        findings.advice.append("There are no transcripts (`grades`), so there will be no grade forecasts.")
    if any(term.enrollments for term in rows) and not any(term.graded or term["with a result"] for term in rows):
        findings.advice.append("No enrolment has a result, so no model can be trained, and a plain rule will score.")


def show_left_out(pending: PendingTables, findings: Findings) -> None:
    for name, (_, reconciled) in pending.gradebooks.items():
        courses = (
            reconciled.courses.select("course_id", "title", "term_id", "left_out")
            .orderBy("left_out", "course_id")
            .collect()
        )
        out = [course for course in courses if course.left_out]
        more = [f"and {len(out) - MOST_LISTED:,} more"] * (len(out) > MOST_LISTED)
        findings.show(
            f"Courses of {name} that are left out", ["course", "title", "term", "why"], out[:MOST_LISTED], more
        )
        fix = (
            f"To score one, give its term dates, list it in a `crosswalk`, or set `sources.{name}.section_pattern` "
            f"or `sources.{name}.keep_undated`."
        )
        if len(out) == len(courses):
            findings.blocking.append(f"{name} has no course with students that can be scored. {fix}")
        elif undated := sum(course.left_out == "no dated term" for course in out):
            findings.advice.append(f"Courses of {name} with no dated term are taken for sandboxes ({undated:,}). {fix}")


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
                fix = f"{count.loose - count.exact:,} more differ only in leading zeros or case: export ids as text."
            verdict = findings.blocking if link.essential and not count.exact else findings.advice
            verdict.append(f"{link.label}: only {count.exact:,} of {count.rows:,}. {fix}")
    findings.show("Ids", ["what", "matching", "of", "share"], rows)


def _links(pending: PendingTables, events: DataFrame) -> list[Link]:
    courses, enrollments, grades = pending.now(COURSES), pending.now(ENROLLMENTS), pending.now(GRADES)
    people = enrollments.select("student_id").distinct()
    work = pending.now(SUBMISSIONS).join(
        pending.now(ASSIGNMENTS).select("assignment_id", "course_id"), "assignment_id", "left"
    )
    same_ids = "Export both with the same ids."
    active = (events.where("match != 'staff' and kind != 'void'") if "match" in events.columns else events).groupBy(
        *ENROLLMENT
    )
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

    def loose(name: str) -> Column:
        return F.regexp_replace(F.lower(name), r"^0+|\.0$", "")

    key, loose_key = F.struct(*link.on), F.concat_ws("\t", *map(loose, link.on))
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
