"""Names the terms and courses whose own rows disagree."""

from collections.abc import Iterator, Sequence

from pyspark.sql import DataFrame, Row

from ewmodels.errors import CheckFailed
from ewmodels.text import printable

MOST_NAMED = 10


def named(ids: Sequence[str]) -> str:
    return printable(", ".join(ids[:MOST_NAMED])) + f" and {len(ids) - MOST_NAMED:,} more" * (len(ids) > MOST_NAMED)


def refuse_unclear_terms(terms: DataFrame) -> None:
    """Refuse a term with two pairs of dates, or that ends before it starts. Every course in it depends on them."""
    found = sorted(
        terms.where("conflicting or end_date < start_date").select("source_file", "term_id", "conflicting").collect()
    )
    if twice := [row for row in found if row.conflicting]:
        raise CheckFailed(
            f"{twice[0].source_file} gives different dates to one term: {named([row.term_id for row in twice])}. Keep "
            "one row a term. Where some courses run on other dates, put those in `start_date` and `end_date` of "
            "`courses`. Nothing was loaded."
        )
    if found:
        raise CheckFailed(
            f"{found[0].source_file} has a term that ends before it starts: {named([row.term_id for row in found])}. "
            "Correct its dates. Nothing was loaded."
        )


def repeated_courses(courses: Sequence[Row]) -> Iterator[str]:
    """Yield what to say of these courses, which a file lists more than once. Each has a `source_file` and `fault`."""
    for broken, differing, effect in (
        (True, "term, code or dates", "Its students are not scored until one row is removed."),
        (False, "title or department", "It is scored, and shown with one of them."),
    ):
        if found := sorted((row.source_file, row.course_id) for row in courses if bool(row.fault) == broken):
            ids = named([course_id for _, course_id in found])
            yield f"{found[0][0]} lists a course twice, with another {differing}: {ids}. {effect}"
