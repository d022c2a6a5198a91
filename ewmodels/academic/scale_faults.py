"""Says what is wrong with how the settings read a site's grades, and how to mend it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ewmodels.academic.grade_counts import GradeCount, quotable, rows_of
from ewmodels.academic.scale_fit import doubted_meanings, fitting_scales
from ewmodels.settings.grades import RANGE_KEYS, GradeSettings

MOST_MISREAD = 0.05
MOST_STRAYS = 0.01
"""Up to this share, unreadable grades are strays and no sign of another scale."""
FEWEST_TO_JUDGE = 20
"""Of fewer grades than this, most may fail by chance."""
MOST_NAMED = 50
_RANGE = "grades.min, grades.max, grades.pass_mark and grades.lower_is_better"


@dataclass(frozen=True)
class ScaleFaults:
    sentences: list[str]
    doubted: list[GradeCount]
    """The grades whose built-in meaning does not fit the site."""
    many_misread: bool
    """Whether the scale itself is wrong, rather than a few rows."""

    def __str__(self) -> str:
        return " ".join(self.sentences)


def scale_faults(counts: Sequence[GradeCount], scale: GradeSettings, zone: str) -> ScaleFaults:
    undated = [count for count in counts if count.undated_term is not None]
    grades = [count for count in counts if count.text != ""]
    unknown = [count for count in grades if count.meaning is None and count.text is not None]
    off_scale = [count for count in grades if count.meaning is None and count.text is None]
    doubted, most_fail = doubted_meanings(grades, scale, zone), _most_fail(grades, scale)
    sentences = [
        *([_doubts(doubted, scale)] if doubted else []),
        *([_unknown_codes(unknown)] if unknown else []),
        *([_off_scale(off_scale, scale)] if off_scale else []),
        *most_fail,
    ]
    numbered = rows_of(count for count in grades if count.number is not None)
    many = bool(most_fail) or max(rows_of(off_scale), rows_of(doubted)) > MOST_MISREAD * numbered
    if many or doubted or rows_of(unknown + off_scale) > MOST_STRAYS * rows_of(grades):
        sentences += _suggestion(grades, scale, zone)
    if undated:
        terms = _listed((str(count.undated_term) for count in undated), 0)
        sentences.append(
            f"{_where(undated)} a term that `terms` lacks ({terms}). Add its dates to `terms` and run `ew ingest`."
        )
    return ScaleFaults(sentences, doubted, many)


def describe_scale(scale: GradeSettings) -> str:
    best = scale.min if scale.lower_is_better else scale.max
    return f"{scale.min:g} to {scale.max:g}, where {best:g} is the best and {scale.pass_mark:g} passes"


def _most_fail(grades: Sequence[GradeCount], scale: GradeSettings) -> list[str]:
    # Codes say nothing of how numbers are read. Where there are no numbers, F may be all that has a value.
    numeric = any(count.text is None for count in grades)
    judged = [c for c in grades if c.meaning in ("pass", "fail") and (c.number is not None or not numeric)]
    failed, total = rows_of(count for count in judged if count.meaning == "fail"), rows_of(judged)
    if scale.most_grades_fail or total < FEWEST_TO_JUDGE or failed <= total / 2:
        return []
    return [
        f"{failed:,} of {total:,} grades would fail on the scale of {describe_scale(scale)}. Correct {_RANGE}; "
        "or, if so many do fail, confirm it with grades.most_grades_fail = true."
    ]


def _doubts(doubted: Sequence[GradeCount], scale: GradeSettings) -> str:
    def reading(count: GradeCount) -> str:
        return f"{count.text} as {count.meaning if count.number is None else format(count.number, 'g')}"

    readings = sorted({reading(count) for count in doubted if count.text})
    confirm = ', or confirm the US meanings with grades.scale = "us"' if scale.max < 4.4 else ""
    if any(count.text is None for count in doubted):
        return (
            f"These grades may not be US grade points, but would be read on {describe_scale(scale)}. "
            f"Set {_RANGE}{confirm}."
        )
    return (
        f"These grades are not US letters, so the built-in meanings do not apply ({', '.join(readings)}). "
        f"Give each a number in grades.letters or a meaning in grades.codes{confirm}."
    )


def _unknown_codes(unknown: Sequence[GradeCount]) -> str:
    shown = {str(count.text) for count in quotable(unknown)}
    named = _listed(shown, len({count.text for count in unknown}) - len(shown))
    return (
        f"{_where(unknown)} an unknown code ({named}). Give each a meaning in grades.codes (pass, fail, withdrawn, "
        "incomplete, audit or transfer) or a number in grades.letters."
    )


def _off_scale(off_scale: Sequence[GradeCount], scale: GradeSettings) -> str:
    numbers = [count.number or 0 for count in quotable(off_scale)]
    ends = sorted({min(numbers), max(numbers)}) if numbers else []
    parts = [" to ".join(f"{end:g}" for end in ends)] if ends else []
    parts += ["some too large to be grades"] * (len(numbers) < len(off_scale))
    return (
        f"{_where(off_scale)} a number outside the scale of {scale.min:g} to {scale.max:g} ({', '.join(parts)}). "
        f"Set {_RANGE}, or give the number a meaning in grades.codes."
    )


def _suggestion(grades: Sequence[GradeCount], scale: GradeSettings, zone: str) -> list[str]:
    names = fitting_scales(grades, scale, zone)
    own = [f"grades.{key}" for key in (*RANGE_KEYS, "letters") if key in scale.model_fields_set]
    # Where the scale in use is among the best, only a few rows need a meaning.
    in_use = [name for name in names if _same_reading(GradeSettings.named(name), scale)]
    if not names or in_use:
        return []
    options = " or ".join(f'"{name}" ({describe_scale(GradeSettings.named(name))})' for name in names)
    instead = f", and remove {', '.join(own)}, which would override it" if own else ""
    return [f"A named scale fits these grades, and is the simplest fix: set grades.scale = {options}{instead}."]


def _same_reading(named: GradeSettings, scale: GradeSettings) -> bool:
    same_range = all(getattr(named, key) == getattr(scale, key) for key in ("max", "pass_mark", "lower_is_better"))
    return same_range and named.known_letters().keys() <= {*scale.known_letters(), *scale.codes}


def _where(counts: Sequence[GradeCount]) -> str:
    rows = rows_of(counts)
    return f"{min(count.file or '' for count in counts)}: {rows:,} grade row{' has' if rows == 1 else 's have'}"


def _listed(texts: Iterable[str], hidden: int) -> str:
    shown = sorted(set(texts))
    if len(shown) + hidden >= MOST_NAMED:
        return ", ".join([*shown[:MOST_NAMED], f"{MOST_NAMED} or more in all"])
    return ", ".join(shown + [f"{hidden} not quoted, since they may be student ids"] * bool(hidden))
