"""Shows each grade with its meaning and its count for `ew check`, and says whether the scale fits."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date

from ewmodels.academic.grade_counts import GradeCount, quotable, rows_of
from ewmodels.academic.grade_records import count_grades, grade_versions
from ewmodels.academic.scale_faults import MOST_NAMED, describe_scale, scale_faults
from ewmodels.academic.tables import GRADES, TERMS
from ewmodels.ingest.check.findings import MOST_LISTED, Findings
from ewmodels.ingest.records.pending import PendingTables
from ewmodels.settings.grades import GradeSettings

_BANDS = 10
_WORDING = {
    "incomplete": "no result yet",
    "audit": "audit: ignored",
    "transfer": "transfer credit: ignored",
}

type Line = tuple[str, float | None, str, int]
"""A grade, a letter's number, the meaning and the count."""


def show_grades(pending: PendingTables, findings: Findings) -> None:
    settings = pending.intake.settings
    scale = settings.grades
    counts = count_grades(grade_versions(pending.now(GRADES), pending.now(TERMS), scale, settings.zone), date.max)
    faults = scale_faults(counts, scale, settings.zone)
    findings.blocking += faults.sentences
    findings.show(
        f"Grades, read on {f'the scale "{scale.scale}"' if scale.scale else 'a scale'} of {describe_scale(scale)}",
        ["grade", "number", "meaning", "rows"],
        grade_lines(counts, scale, faults.doubted),
    )


def grade_lines(counts: Sequence[GradeCount], scale: GradeSettings, doubted: Sequence[GradeCount] = ()) -> list[Line]:
    """Return the letters and numbers from best to worst, then the codes, then what cannot be read."""
    shown, in_doubt = quotable(counts), {count.text for count in doubted}

    def best_first(count: GradeCount) -> tuple[bool, bool, float, str]:
        return count.meaning is None, count.number is None, -(count.number or 0) / scale.span, count.text or ""

    def meaning(count: GradeCount) -> str:
        if count.meaning is None:
            return "unknown" if count.text else "off the scale"
        wording = "registration" if count.text == "" else _WORDING.get(count.meaning, count.meaning)
        return wording + " (a US meaning, in doubt)" * (count.text in in_doubt)

    unknown: Counter[str] = Counter()
    for count in shown:
        if count.text and count.meaning is None:
            unknown[count.text] += count.rows
    unlisted = {text for text, _ in unknown.most_common()[MOST_NAMED:]}
    banded = len({count.number for count in shown if count.text is None}) > MOST_LISTED
    groups: defaultdict[tuple[object, str], list[GradeCount]] = defaultdict(list)
    for count in sorted((count for count in shown if count.text not in unlisted), key=best_first):
        number = _band(count.number or 0, scale) if banded else count.number
        groups[number if count.text is None else count.text, meaning(count)].append(count)
    lines: list[Line] = [
        (_label(group), group[0].number if group[0].text else None, says, rows_of(group))
        for (_, says), group in groups.items()
    ]
    others = rows_of(counts) - sum(line[3] for line in lines)
    return [*lines, ("(others, not quoted)", None, "unknown", others)] if others else lines


def _band(number: float, scale: GradeSettings) -> int:
    """Return the tenth of the scale that a number lies in. Those below the scale share a band, as do those above."""
    if number < scale.min:
        return -1
    return _BANDS if number > scale.max else min(int(_BANDS * (number - scale.min) / abs(scale.span)), _BANDS - 1)


def _label(group: Sequence[GradeCount]) -> str:
    if (text := group[0].text) is not None:
        return text or "(empty)"
    lowest, highest = (pick(count.number or 0 for count in group) for pick in (min, max))
    return f"{lowest:g}" if lowest == highest else f"{lowest:g} to {highest:g}"
