"""Accounts for the roster on the nights being scored, and withholds the scores that the data cannot support."""

from collections.abc import Callable, Sequence
from datetime import date, timedelta
from functools import partial

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from ewmodels.academic.faults import named, repeated_courses
from ewmodels.academic.roster import each_night, nightly_cuts
from ewmodels.academic.roster_counts import FIXES, fault_sentences, roster_counts
from ewmodels.academic.tables import ASSIGNMENTS, COURSES, LISTED_TWICE, SUBMISSIONS, TERMS
from ewmodels.errors import CheckFailed
from ewmodels.ingest import unmatched
from ewmodels.ingest.events.stored import views_by_source
from ewmodels.ingest.records.submissions import NO_TERM
from ewmodels.ingest.tables import ACTIVITY_WINDOWS, HELD_EVENTS, LMS_IDENTITIES, UNMATCHED_IDS
from ewmodels.risk.contributions import OUTPUTS
from ewmodels.risk.data import RiskData
from ewmodels.risk.progress_notes import NOTES
from ewmodels.risk.tables import ROSTER_COUNTS
from ewmodels.risk.udf import METHODS
from ewmodels.runs.run import Run
from ewmodels.runtime.frames import stack
from ewmodels.runtime.threads import in_parallel
from ewmodels.settings.sources import LmsSettings, StreamSettings

MISMATCH, UNLISTED = "id mismatch", "not on the latest roster"
_KEY = ["as_of", "student_id", "course_id"]


class Accounts:
    """The accounts of some nights. `cuts` has their running courses, and `newest` is the site's newest night."""

    def __init__(self, run: Run, data: RiskData, cuts: DataFrame, nights: Sequence[date], newest: date) -> None:
        self._run, self._data, self._cuts, self._nights = run, data, cuts, list(nights)
        self._is_newest = newest in nights
        read = run.warehouse.read
        work: list[Callable] = [
            partial(roster_counts, data.enrollments, read(COURSES), read(TERMS), nights, run.settings.zone),
            self._find_unmatched,
            data.enrollments.where("unlisted_on is not null").isEmpty,
            read(COURSES).where("fault is not null").join(cuts, "course_id", "left_semi").collect,
        ]
        self._roster, self._unmatched_ids, self._all_listed, self._broken = in_parallel(
            run.spark, lambda part: part(), work
        )
        for sentence in repeated_courses(self._broken):
            run.record_fault(COURSES.name, "each running course has one term, code and pair of dates", sentence)
        for sentence in fault_sentences([count for count in self._roster if count.as_of == max(nights)]):
            run.record_fault(ROSTER_COUNTS.name, "every enrolment is in a course with dates", sentence)
        for sentence in unmatched.look_alike_sentences(self._unmatched_ids):
            run.record_fault(UNMATCHED_IDS.name, "ids are spelled as on the roster", sentence)
        if self._unmatched_ids:
            run.check(run.warehouse.rows(UNMATCHED_IDS, self._unmatched_ids), UNMATCHED_IDS)

    def refuse_empty(self, nights: Sequence[date]) -> None:
        """Refuse any of these nights, which have nobody to score, on which a term and its courses are under way."""
        run, read = self._run, self._run.warehouse.read
        terms = (
            read(TERMS)
            .selectExpr("start_date as term_start", "end_date as term_end")
            .withColumn("as_of", each_night(nights))
        )
        terms = terms.where("as_of > term_start and as_of <= term_end").where(
            ~F.col("as_of").isin(run.settings.nights.accepted)
        )
        running = nightly_cuts(self._data.calendar, nights).where("as_of > start_date").select("as_of", "course_id")
        found = sorted(terms.join(running, "as_of").select("as_of", "course_id").distinct().collect())
        if found:
            courses = named([row.course_id for row in found if row.as_of == found[0].as_of])
            raise CheckFailed(
                f"Courses are running on {found[0].as_of} ({courses}), but no student is enrolled in any, so nothing "
                "was published. Check the enrolments' `course_id`, `enrolled_at` and `dropped_at`. If that is right, "
                f"add the night to `nights.accepted` in {run.settings.file}."
            )
        counts = [count for count in self._roster if count.as_of == max(nights)]
        if counts and all(count.reason in FIXES for count in counts):
            raise CheckFailed(f"Nobody can be scored, so nothing was published. {' '.join(fault_sentences(counts))}")

    def withhold(self, scores: DataFrame) -> DataFrame:
        """Empty each score that would mistake a gap in the data for the student's absence, with why in `method`."""
        if not (doubts := self._doubts(scores)):
            return scores
        sound = F.col("doubt").isNull()
        withheld = {name: F.when(sound, F.col(name)) for name in (*OUTPUTS, "calibrated", "signals", *NOTES)}
        withheld |= {"method": F.coalesce("doubt", "method"), "knows_clicks": F.col("knows_clicks") | ~sound}
        return scores.join(doubts, _KEY, "left").withColumns(withheld).drop("doubt")

    def without_withheld(self, rows: DataFrame) -> DataFrame:
        return rows.join(doubts, _KEY, "left_anti") if (doubts := self._doubts(rows)) else rows

    def _doubts(self, scores: DataFrame) -> DataFrame | None:
        """Return the `doubt` about each enrolment and night that has one, or None if none can."""
        doubts = []
        if any(row["likely_cause"] == unmatched.LOOK_ALIKE for row in self._unmatched_ids):
            doubts.append(self._unmatched.doubtful(self._cuts).withColumn("doubt", F.lit(MISMATCH)))
        if not self._all_listed:
            rows = self._data.enrollments.join(F.broadcast(self._cuts), "course_id").where("unlisted_on < as_of")
            doubts.append(rows.select(*_KEY, F.lit(UNLISTED).alias("doubt")))
        if self._broken:
            rows = scores.where(F.col("course_id").isin([course.course_id for course in self._broken]))
            doubts.append(rows.select(*_KEY, F.lit(LISTED_TWICE).alias("doubt")))
        return F.broadcast(stack(doubts).groupBy(*_KEY).agg(F.max("doubt").alias("doubt"))) if doubts else None

    def store(self, scored: Sequence[Row]) -> None:
        """Store the counts. `scored` has the `rows` of `course_risk` by `as_of` and `method`."""
        run, warehouse = self._run, self._run.warehouse
        rows = [count.asDict() | {"fate": "left out"} for count in self._roster if count.reason]
        for count in scored:
            fate = "scored" if count.method in METHODS else "unscored"
            rows.append({"as_of": count.as_of, "fate": fate, "reason": count.method, "enrollments": count.rows})
            if count.method == UNLISTED and count.as_of == max(self._nights):
                run.record_fault(
                    ROSTER_COUNTS.name,
                    "the latest roster lists everyone who has not left",
                    f"{count.rows:,} enrolment(s) are missing from their course's latest roster, and are not scored: "
                    f'their `method` is `{UNLISTED}`. Set the source\'s `rosters` to "whole" if they have left, or '
                    'to "changes" if the files list only changes.',
                )
        counts = warehouse.rows(ROSTER_COUNTS, (row | {"run_id": run.id} for row in rows)).coalesce(1)
        warehouse.overwrite(ROSTER_COUNTS, counts, F.col("as_of").isin(self._nights), laid_out=True)
        if self._is_newest and (self._unmatched_ids or warehouse.count(UNMATCHED_IDS)):
            warehouse.overwrite(UNMATCHED_IDS, warehouse.rows(UNMATCHED_IDS, self._unmatched_ids).coalesce(1))

    def _find_unmatched(self) -> list[dict]:
        run, read, last = self._run, self._run.warehouse.read, max(self._nights) - timedelta(1)
        ((first, terms),) = self._cuts.agg(F.min("start_date"), F.collect_set("term_id")).collect()
        if first is None:
            return []
        recent = F.col("day").between(first, last)
        work = read(SUBMISSIONS).where(F.col("term_id").isin(*terms, NO_TERM))
        work = unmatched.from_submissions(work, read(ASSIGNMENTS), run.settings.zone)
        parts = [work.where(F.col("day").isNull() | (F.col("day") <= last))]
        # Windows do not record their source. Only those of a source that is no log can be unmatched.
        sources = sorted(views_by_source(run.warehouse))
        plain = [
            name for name in sources if not isinstance(run.settings.sources.get(name), LmsSettings | StreamSettings)
        ]
        events = F.col("page_views") + F.col("student_messages") + F.col("instructor_messages")
        parts.append(
            unmatched.from_events(read(ACTIVITY_WINDOWS).where(recent), events, F.lit(" or ".join(plain or sources)))
        )
        if run.warehouse.count(HELD_EVENTS):
            parts.append(unmatched.from_held(read(HELD_EVENTS).where(recent), read(LMS_IDENTITIES), run.settings))
        self._unmatched = unmatched.Unmatched(stack(parts), self._data.enrollments, read(COURSES))
        return self._unmatched.counts()
