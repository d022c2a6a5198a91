"""Prepares `enrollment_outcomes`, for only the terms whose results or flags have changed."""

from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.features import outcomes
from ewmodels.features.cuts import course_calendar
from ewmodels.features.first_flags import enrollment_outcomes, first_flags
from ewmodels.features.grade_records import grade_versions
from ewmodels.features.term_fingerprints import term_fingerprints
from ewmodels.stages.publish.night import Night
from ewmodels.warehouse.stamps import Rewrite, digest, first_change, nights_stamp, read_stamp
from ewmodels.warehouse.tables.inputs import COURSES, ENROLLMENTS, GRADES, TERMS
from ewmodels.warehouse.tables.risk import COURSE_RISK
from ewmodels.warehouse.tables.serving import ENROLLMENT_OUTCOMES


def prepare_outcomes(night: Night) -> list[Rewrite]:
    warehouse, settings, today = night.run.warehouse, night.run.settings, night.run.settings.today()
    rules = digest(settings.zone, settings.risk.pass_mark, settings.grades.model_dump_json())
    stored = read_stamp(warehouse, ENROLLMENT_OUTCOMES)
    stamp = nights_stamp(night.published)
    stamp["inputs"] = digest(rules, today, night.versions(TERMS, COURSES, ENROLLMENTS, GRADES))
    if stamp.items() <= stored.items() or not (stored or warehouse.count(ENROLLMENTS)):
        return []

    calendar = course_calendar(night.read(COURSES), night.read(TERMS))
    facts = (night.read(ENROLLMENTS), calendar, night.read(GRADES), night.read(TERMS))
    terms = term_fingerprints(*facts, settings.zone, today).collect()
    stamp["terms"] = now = {term.term_id: digest(rules, term.hash) for term in terms}
    before = stored.get("terms", {})
    stale = {term for term in now | before if now.get(term) != before.get(term)}

    # Flags of nights that retention has deleted live on in the stored rows.
    since = first_change(stored, night.published) or min(night.published, default=date.max)
    last = max([*night.published, date.fromisoformat((stored or stamp)["last"])])
    stale |= {term.term_id for term in terms if max(term.start, since) <= min(term.end, last)}
    if not stale:
        return []
    rows = _rows(night, calendar, sorted(stale), since, today).withColumn("run_id", F.lit(night.run.id))
    return [Rewrite(ENROLLMENT_OUTCOMES, night.checked(rows, ENROLLMENT_OUTCOMES), stamp, sorted(stale))]


def _rows(night: Night, calendar: DataFrame, terms: list[str], since: date, today: date) -> DataFrame:
    settings, these = night.run.settings, F.col("term_id").isin(terms)
    enrollments, courses = night.read(ENROLLMENTS), calendar.where(these)
    lms = outcomes.lms_results(enrollments, courses, settings.zone, settings.risk.pass_mark)
    registrar = lms.limit(0)
    if night.run.warehouse.count(GRADES):
        grades = grade_versions(night.read(GRADES).where(these), night.read(TERMS), settings.grades, settings.zone)
        registrar = outcomes.registrar_results(grades)
    ended = outcomes.enrolment_outcomes(enrollments, courses, lms, registrar, today)
    nights = [day for day in night.published if day >= since]
    flags = first_flags(night.read(COURSE_RISK), night.read(ENROLLMENT_OUTCOMES).where(these), nights)
    return enrollment_outcomes(ended, flags, calendar).where(these)
