"""Prepares `enrollment_outcomes`, for only the terms whose results or flags have changed."""

from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.records import AcademicRecords
from ewmodels.academic.roster import course_calendar
from ewmodels.academic.tables import COURSES, ENROLLMENTS, GRADES, TERMS
from ewmodels.ingest.current_ids import under_current_ids
from ewmodels.risk.tables import COURSE_RISK
from ewmodels.serving.publish.first_flags import enrollment_outcomes, first_flags
from ewmodels.serving.publish.publication import Publication
from ewmodels.serving.publish.term_fingerprints import term_fingerprints
from ewmodels.serving.tables import ENROLLMENT_OUTCOMES
from ewmodels.warehouse.stamps import Rewrite, digest, first_change, nights_stamp


def prepare_outcomes(publication: Publication) -> list[Rewrite]:
    warehouse, settings, today = publication.run.warehouse, publication.run.settings, publication.run.settings.today()
    rules = digest(
        settings.zone, settings.risk.pass_mark, settings.grades.model_dump_json(), settings.academic.model_dump_json()
    )
    stored = warehouse.stamp(ENROLLMENT_OUTCOMES)
    stamp = nights_stamp(publication.published)
    stamp["inputs"] = digest(rules, today, publication.versions(TERMS, COURSES, ENROLLMENTS, GRADES))
    if stamp.items() <= stored.items() or not (stored or warehouse.count(ENROLLMENTS)):
        return []

    calendar = course_calendar(publication.read(COURSES), publication.read(TERMS))
    facts = (publication.read(ENROLLMENTS), calendar, publication.read(GRADES), publication.read(TERMS))
    terms = term_fingerprints(*facts, settings.zone, today).collect()
    stamp["terms"] = now = {term.term_id: digest(rules, term.hash) for term in terms}
    before = stored.get("terms", {})
    stale = {term for term in now | before if now.get(term) != before.get(term)}

    # Flags of nights that retention has deleted live on in the stored rows.
    since = first_change(stored, publication.published) or min(publication.published, default=date.max)
    last = max([*publication.published, date.fromisoformat((stored or stamp)["last"])])
    stale |= {term.term_id for term in terms if max(term.start, since) <= min(term.end, last)}
    if not stale:
        return []
    rows = _rows(publication, calendar, sorted(stale), since, today).withColumn("run_id", F.lit(publication.run.id))
    return [Rewrite(ENROLLMENT_OUTCOMES, publication.checked(rows, ENROLLMENT_OUTCOMES), stamp, sorted(stale))]


def _rows(publication: Publication, calendar: DataFrame, terms: list[str], since: date, today: date) -> DataFrame:
    these, ended = F.col("term_id").isin(terms), AcademicRecords(publication.run, terms).outcomes(today)
    nights = [day for day in publication.published if day >= since]
    earlier = (publication.read(COURSE_RISK), publication.read(ENROLLMENT_OUTCOMES).where(these))
    scores, stored = (under_current_ids(rows, publication.run.warehouse) for rows in earlier)
    flags = first_flags(scores, stored, nights)
    return enrollment_outcomes(ended, flags, calendar).where(these)
