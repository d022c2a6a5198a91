"""Holds how often each grade occurs, and decides which grades a message may quote."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

_LONGEST_CODE, _LONGEST_WORDS, _MOST_WORDS = 3, 24, 20
_LARGEST_GRADE = 200
_LIKE_AN_ID = re.compile(r"\d{3}|\D\d{2}|@")


@dataclass(frozen=True)
class GradeCount:
    text: str | None
    """The letter or code, or None for a number."""
    number: float | None
    meaning: str | None
    """A code's meaning, or a grade's pass or fail. None for an unknown code or a number off the scale."""
    rows: int
    file: str = ""
    undated_term: str | None = None


def rows_of(counts: Iterable[GradeCount]) -> int:
    return sum(count.rows for count in counts)


def quotable(counts: Sequence[GradeCount]) -> list[GradeCount]:
    """Return the counts whose grade is no student's id. An export with its columns out of order puts ids there."""
    unknown = [count for count in counts if count.meaning is None]
    many_words = len({count.text for count in unknown if len(count.text or "") > _LONGEST_CODE}) > _MOST_WORDS

    def safe(count: GradeCount) -> bool:
        if count.text is None:
            return abs(count.number or 0) <= _LARGEST_GRADE
        longest = _LONGEST_CODE if many_words else _LONGEST_WORDS
        return len(count.text) <= longest and not _LIKE_AN_ID.search(count.text)

    return [count for count in counts if count.meaning or safe(count)]
