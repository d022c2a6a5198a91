"""Gives out one adviser's places, night by night through one week."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from ewmodels.settings.worklist import WorklistSettings

LOTTERY_PLACES, LOTTERY_POOL = 5, 10
EDGE = 10
"""With no lottery, this many students on each side of a list's last place are recorded."""


class Drawn(NamedTuple):
    """A student who was near the edge of the list when it was filled."""

    student_id: str
    rank: int
    listed: bool
    chance: float | None


@dataclass
class Places:
    """A student keeps their place all week, so one who leaves the list frees it for nobody."""

    settings: WorklistSettings
    seed: int
    listed_on: dict[str, date] = field(default_factory=dict)
    """The students who hold a place, in order, each with the night on which they got it."""

    def recall(self, listed: Iterable[tuple[str, date]]) -> None:
        """Take in a night's stored list. If it has more new students than fit, the places that it lacks give way."""
        tonight = dict(listed)
        self.listed_on |= tonight
        absent = [student for student in self.listed_on if student not in tonight]
        for student in [*absent, *reversed(tonight)][: max(len(self.listed_on) - self.settings.size, 0)]:
            del self.listed_on[student]

    def fill(self, night: date, ranked: Sequence[str]) -> list[Drawn]:
        """Give the free places to the eligible students, who are `ranked` by priority, and return those at the edge."""
        free = self.settings.size - len(self.listed_on)
        waiting = [student for student in ranked if student not in self.listed_on]
        chosen, edge, chance = set(waiting[:free]), waiting[max(free - EDGE, 0) : free + EDGE], None
        if not 0 < free < len(waiting):
            edge = []
        elif self.settings.lottery:
            sure = max(free - LOTTERY_PLACES, 0)
            edge = waiting[sure : sure + LOTTERY_POOL]
            tickets = sorted(edge, key=lambda student: self._ticket(night, student))
            chosen, chance = {*waiting[:sure], *tickets[: free - sure]}, (free - sure) / len(edge)
        self.listed_on |= {student: night for student in waiting if student in chosen}
        return [Drawn(student, waiting.index(student) + 1, student in chosen, chance) for student in edge]

    def _ticket(self, night: date, student: str) -> bytes:
        """Return a student's lot. A rerun draws the same, so nobody can try again for another result."""
        return hashlib.sha256(f"{self.seed} {night} {student}".encode()).digest()
