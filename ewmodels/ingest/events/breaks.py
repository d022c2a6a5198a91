"""Finds the days on which a class stayed away, so that they say little about any one student.

A class is judged against its own past, with support from its session: the courses that began in the same week. Arrays
have a row for each course and a column for each day. No day's verdict depends on a later day.
"""

import numpy as np

USUAL_WEEKS = 4
"""How many earlier weeks give a weekday's usual turnout. A lull that lasts longer becomes the usual."""
CLASS_SHARE = 0.5
"""The share of its usual turnout below which one class begins a break."""
SESSION_SHARE = 0.6
"""The same for a whole session, whose turnout varies less."""
RETURN_SHARE = 0.7
"""The share of its usual turnout at which a class ends its break, or shows that it has no part in its session's."""
BUSY_TURNOUT = 0.4
"""The turnout at which a class is active, whatever is usual."""
IDLE_TURNOUT = 0.1
"""The turnout below which a class is too idle to show that a day was an ordinary one."""
PROOF = 5.0
"""The log-likelihood ratio that tells a break from chance. Chance reaches it on about one day in a thousand."""
SMALLEST_CLASS_JUDGED = 5


def days_away(active: np.ndarray, enrolled: np.ndarray, thin: np.ndarray, lost: np.ndarray) -> np.ndarray:
    """Return whether each class of one session was away on each day.

    `active` counts the students with a view, and `enrolled` is zero while a course is not running. `thin` marks the
    days on which the whole site had few views, and `lost` those whose logs are known to be incomplete.
    """
    active = np.minimum(active, enrolled)
    ordinary = np.where((enrolled > 0) & ~lost, active / np.maximum(enrolled, 1), np.nan)
    away = np.zeros(active.shape, bool)
    classes, session = _Lulls(len(active), CLASS_SHARE), _Lulls(1, SESSION_SHARE)
    surplus = np.zeros(len(active))
    for day in np.flatnonzero(~lost):
        came, size = active[:, day], enrolled[:, day]
        # A class that has shrunk is expected to send fewer. One that has grown need not send more.
        usual = _usual_count(ordinary[:, :day] * np.minimum(enrolled[:, :day], size[:, None]), size)
        own_break = classes.advance(came, usual, size)
        judged = usual > 0
        shared_break = session.advance(*(counts[judged].sum(keepdims=True) for counts in (came, usual, size)))
        enough = _ordinary_count(usual, active[:, max(day - 7, 0) : day].max(1, initial=0), size)
        unlogged = thin[day] and came.sum() < enough.sum()
        # A class that has kept coming through its session's break has no part in it, even on one slow day.
        surplus = (surplus + came - enough) * shared_break
        away[:, day] = own_break | (((surplus < 0) | unlogged) & (came < enough))
        # The low days that led up to the proof keep their verdict, but must not lower what is usual.
        for back in range(min(int(classes.length.max()), 7)):
            ordinary[own_break & (classes.length > back), day - back] = np.nan
        ordinary[away[:, day], day] = np.nan
    return away


class _Lulls:
    """Follows each row's run of low days. A small class needs several of them to rule out chance."""

    def __init__(self, rows: int, share: float) -> None:
        self._share = share
        self._evidence = np.zeros(rows)
        self.length = np.zeros(rows, int)

    def advance(self, came: np.ndarray, usual: np.ndarray, size: np.ndarray) -> np.ndarray:
        """Take in the next day, and return which rows are on a break."""
        share = np.where(self._evidence >= PROOF, RETURN_SHARE, self._share)
        low = (came < np.minimum(share * usual, BUSY_TURNOUT * size)) & (size >= SMALLEST_CLASS_JUDGED)
        self._evidence = np.where(low, self._evidence + _surprise(came, usual, size), 0)
        self.length = np.where(low, self.length + 1, 0)
        return self._evidence >= PROOF


def _usual_count(ordinary: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Return how many of each class would usually come on the day after the counts in `ordinary`, or 0 if unknown.

    The estimate is a low one, so that the lull after a deadline and a steady decline are not taken for breaks.
    """
    recent = ordinary[:, ::-1][:, : 7 * USUAL_WEEKS]
    weekdays, known = recent[:, 6::7], ~np.isnan(recent)
    weeks = np.maximum(known[:, 6::7].sum(1), 1)
    mean = np.nansum(weekdays, 1) / weeks
    # A small class's lowest day is mostly chance, so one standard deviation is given back.
    lowest = np.fmin.reduce(weekdays, 1, initial=np.inf) + np.sqrt(mean * (1 - mean / np.maximum(size, 1)).clip(0))
    # Three days reach back across a weekend.
    lately = np.max(recent, 1, where=known & (known.cumsum(1) <= 3), initial=0)
    # The fewer the weeks, the more of their mean may be luck.
    return np.minimum.reduce([mean - np.sqrt(mean) / (2 * weeks), lowest, lately]).clip(0)


def _ordinary_count(usual: np.ndarray, weeks_best: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Return how many of each class must come to show that the day was an ordinary one for it."""
    by_habit = np.maximum(RETURN_SHARE * usual, weeks_best / 3)
    return np.clip(by_habit, IDLE_TURNOUT * size, BUSY_TURNOUT * size)


def _surprise(came: np.ndarray, usual: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Return the binomial log-likelihood ratio of the count that came against the usual count."""
    sides = ((came, usual), (size - came, size - usual))
    return np.sum([seen * np.log(np.maximum(seen, 0.5) / np.maximum(expected, 0.5)) for seen, expected in sides], 0)
