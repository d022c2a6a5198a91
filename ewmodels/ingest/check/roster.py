"""Reports the terms, and the courses and enrolments that would not be scored."""

from collections import Counter

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.roster_counts import FIXES, fault_sentences, roster_counts
from ewmodels.academic.tables import COURSES, ENROLLMENTS, GRADES, TERMS
from ewmodels.ingest.check.findings import MOST_LISTED, Findings
from ewmodels.ingest.records.pending import PendingTables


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
        findings.advice.append(
            "No enrolment has a result, so no model can be trained, and risks will be an order, not chances."
        )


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


def show_roster(pending: PendingTables, findings: Findings) -> None:
    settings, enrollments = pending.intake.settings, pending.now(ENROLLMENTS)
    counts = roster_counts(enrollments, pending.now(COURSES), pending.now(TERMS), [settings.today()], settings.zone)
    totals: Counter[str] = Counter()
    for count in counts:
        totals[f"left out: {count.reason}" if count.reason else "current"] += count.enrollments
    findings.show(f"The roster on {settings.today()}", ["what", "enrolments"], sorted(totals.items()))
    findings.advice += fault_sentences(counts)
    findings.never_scored = sum(count.enrollments for count in counts if count.reason in FIXES)
    if unlisted := enrollments.where("unlisted_on is not null").count():
        findings.advice.append(
            f"{unlisted:,} enrolment(s) are missing from their course's latest roster, and will not be scored. Set the "
            'source\'s `rosters` to "whole" if they have left, or to "changes" if the files list only changes.'
        )
