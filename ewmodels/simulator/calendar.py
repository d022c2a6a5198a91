"""Defines terms and local days. Instants are Unix seconds, with NaN for "never"."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

TIMEZONE = "America/Chicago"
LAST_FALL = 2025
HOUR, DAY = 3_600, 86_400
ADD_DROP_DAYS = 14
SHORT_SESSION_DAYS = 26
INSTANT = pa.timestamp("us", "UTC")


def midnight(day: date) -> int:
    return int(datetime.combine(day, time(), ZoneInfo(TIMEZONE)).timestamp())


def instants(seconds: np.ndarray) -> pa.Array:
    """Convert Unix seconds to Arrow timestamps.

    They are whole seconds, because Moodle keeps no more and every export must tell the same story.
    """
    return pa.array(np.nan_to_num(seconds).astype(np.int64) * 1_000_000, INSTANT, mask=np.isnan(seconds))


def known(at: np.ndarray, cut: float) -> np.ndarray:
    """Return the instants, with "never" for those that had not come before `cut`."""
    return np.where(at < cut, at, np.nan)


@dataclass(frozen=True)
class Term:
    term_id: str
    start: date  # a Monday
    days: int
    short: bool = False  # half a term, or a winter or summer session

    @property
    def end(self) -> date:
        return self.day(self.days - 1)

    @property
    def holiday(self) -> range:
        """The days of the holiday: Wednesday to Sunday, in the week after the middle of a full term."""
        wednesday = (self.days // 14 + 1) * 7 + 2
        return range(wednesday, wednesday + (0 if self.short else 5))

    @property
    def add_drop_days(self) -> int:
        return min(ADD_DROP_DAYS, self.days // 6)

    @property
    def grades_due(self) -> int:
        """The instant at which final grades are posted: noon on the Tuesday after the end."""
        return midnight(self.day(self.days + 3)) + 12 * HOUR

    def halves(self) -> tuple[Term, Term]:
        middle = (self.days + 2) // 14 * 7
        return (
            Term(self.term_id, self.start, middle - 2, short=True),
            Term(self.term_id, self.day(middle), self.days - middle, short=True),
        )

    def session_after(self) -> Term:
        """Return the summer or winter session that starts on the second Monday after this term."""
        year, fall = self.start.year, self.term_id.endswith("FA")
        return Term(f"{year + 1}WI" if fall else f"{year}SU", self.day(self.days + 9), SHORT_SESSION_DAYS, short=True)

    def day(self, number: int) -> date:
        return self.start + timedelta(days=number)

    def midnights(self, numbers: np.ndarray) -> np.ndarray:
        """Return the instant at which each numbered day of the term begins."""
        days, position = np.unique(numbers, return_inverse=True)
        return np.array([midnight(self.day(int(day))) for day in days], dtype=float)[position]


def academic_terms(taught: int, weeks: int) -> list[Term]:
    """Return the spring and fall terms up to a last taught fall, then the coming spring. Each spans a clock change."""
    terms = []
    for half in range(2 * LAST_FALL + 2 - taught, 2 * LAST_FALL + 3):
        year, fall = divmod(half, 2)
        earliest = date(year, 8, 22) if fall else date(year, 1, 12)
        monday = earliest + timedelta(days=-earliest.weekday() % 7, weeks=max(0, 15 - weeks) if fall else 0)
        if not fall and weeks < 15:
            monday += timedelta(weeks=(16 - weeks) // 2)
        terms.append(Term(f"{year}{'FA' if fall else 'SP'}", monday, weeks * 7 - 2))
    return terms
