"""Records the id that a user of an LMS had, when the LMS gives them a new one."""

from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.ingest.events.identities import Identities
from ewmodels.ingest.records.pending import PendingTables
from ewmodels.ingest.tables import FORMER_IDS, LMS_IDENTITIES
from ewmodels.runtime.frames import materialize, stack


def next_former_ids(
    pending: PendingTables, identities: Identities, run_id: str, published: DataFrame | None
) -> DataFrame | None:
    """Return the new contents of `former_ids`, or None if no id has changed.

    `published` has the scores of a release that did not record changes of id.
    """
    stored, unrecorded = pending.intake.stored, _unrecorded(pending, published) if published else []
    if not (identities.lost_some or unrecorded):
        return None
    latest = F.struct(F.coalesce("until", F.lit(date.max)).alias("until"), "student_id")
    users = identities.rows.where("student_id is not null").groupBy("lms_user")
    now = users.agg(F.max(latest)["student_id"].alias("now"))
    changed = stored(LMS_IDENTITIES).join(now, "lms_user").where("student_id != now")
    # An offering that has been reset keeps the ids that it had.
    changed = changed.join(
        stored(FORMER_IDS)
        .selectExpr("former_id as student_id", "course_id", "lms_user")
        .join(identities.rows, ["student_id", "course_id", "lms_user"], "left_semi"),
        ["student_id", "course_id", "lms_user"],
        "left_anti",
    )
    changed = changed.selectExpr("student_id as former_id", "course_id", "now as student_id", "lms_user")
    changed = materialize(stack([changed, *unrecorded]).distinct())
    if changed.isEmpty():
        return None
    earlier = stored(FORMER_IDS).join(now, "lms_user", "left").withColumn("student_id", F.coalesce("now", "student_id"))
    return materialize(stack([earlier.drop("now"), changed.withColumn("run_id", F.lit(run_id))]))


def _unrecorded(pending: PendingTables, published: DataFrame) -> list[DataFrame]:
    """Work out from each LMS's own history the ids under which its users were scored, and that they no longer have."""
    parts, key = [], ["former_id", "course_id"]
    scored = published.selectExpr("student_id as former_id", "course_id")
    for book, _ in pending.gradebooks.values():
        members = book.enrollments.join(book.courses.select("lms_course", "course_id"), "lms_course")
        members = members.select("lms_user", "student_id", "course_id")
        # A user with no id goes by the LMS's own. An erased user has none left, so even their latest counts.
        ids = [members.selectExpr("lms_user", f"{name} as former_id") for name in ("lms_user", "student_id")]
        held = members.join(stack([*ids, *([book.past_ids] if book.past_ids else [])]), "lms_user")
        current = pending.intake.without_erased(members).selectExpr("student_id as former_id", "course_id")
        parts.append(held.join(scored, key, "left_semi").join(current, key, "left_anti"))
    return parts
