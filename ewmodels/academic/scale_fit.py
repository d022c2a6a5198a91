"""Finds the named scales that fit a site's grades, and the built-in meanings that do not."""

from collections.abc import Sequence
from dataclasses import replace

from ewmodels.academic.grade_counts import GradeCount, rows_of
from ewmodels.settings.grades import RANGE_KEYS, GradeSettings
from ewmodels.settings.named_scales import COMMON_CODES, NAMED_SCALES, US_LETTERS

FEWEST_GRADES = 10
"""Fewer grades than this tell nothing of their scale."""
_FEWEST_NUMBERS = 20
_READ_SHARE, _USUAL_SHARE, _TELLING_SHARE = 0.9, 0.8, 0.02
_MOST_SUGGESTED = 3


def reread(counts: Sequence[GradeCount], name: str) -> list[GradeCount]:
    """Return the counts as the named scale would read them."""
    scale = GradeSettings.named(name)
    letters, codes = scale.known_letters(), scale.known_codes()

    def read(count: GradeCount) -> GradeCount:
        number = count.number if count.text is None else letters.get(count.text)
        if number is None or not scale.min <= number <= scale.max:
            return replace(count, number=number, meaning=codes.get(count.text or ""))
        return replace(count, number=number, meaning="pass" if (number - scale.pass_mark) * scale.span >= 0 else "fail")

    return list(map(read, counts))


def fitting_scales(counts: Sequence[GradeCount], scale: GradeSettings, zone: str) -> list[str]:
    """Return the few named scales that read the grades best. One of the site's own country comes alone."""
    given = [count for count in counts if count.text not in scale.codes]
    merits = {name: merit for name in NAMED_SCALES if (merit := _merit(given, name))}
    home = [name for name in merits if zone.startswith(NAMED_SCALES[name].zones)]
    ranked = sorted(home or merits, key=merits.__getitem__, reverse=True)
    return [name for name in ranked if merits[name] >= 0.85 * merits[ranked[0]]][: 1 if home else _MOST_SUGGESTED]


def _merit(counts: Sequence[GradeCount], name: str) -> float:
    """Return how much of the named scale the grades span, or 0 if they do not fit it."""
    named = NAMED_SCALES[name]
    read = [count for count in reread(counts, name) if count.number is not None or count.meaning is None]
    graded = [count for count in read if count.meaning]
    total = rows_of(graded)
    usual = rows_of(count for count in graded if count.text or named.numbers is None or count.number in named.numbers)
    failed = rows_of(count for count in graded if count.meaning == "fail")
    if not total or total < _READ_SHARE * rows_of(read) or usual < _USUAL_SHARE * total or failed > total / 2:
        return 0
    numbers = [count.number or 0 for count in graded]
    return (max(numbers) - min(numbers)) / (named.max - named.min) * usual / rows_of(read)


def doubted_meanings(counts: Sequence[GradeCount], scale: GradeSettings, zone: str) -> list[GradeCount]:
    """Return the grades that are given an American meaning, though the site's grades do not fit the American scale."""
    if rows_of(count for count in counts if count.meaning not in ("withdrawn", "incomplete", "audit")) < FEWEST_GRADES:
        return []
    assumed = scale.assumed()
    # F fails everywhere.
    letters = [count for count in counts if count.text in assumed and count.text in US_LETTERS and count.text != "F"]
    codes = [count for count in counts if count.text in assumed and count.text in COMMON_CODES]
    for name in fitting_scales(counts, scale, zone):
        named = NAMED_SCALES[name]
        graded_there = [count for count in codes if count.text in named.letters]
        # Letters that only the other scale has, such as HD, show that its CR is a grade.
        foreign = named.letters.keys() - {*US_LETTERS, "E", *COMMON_CODES, *scale.codes}
        telling = rows_of(count for count in counts if count.text in foreign) >= _TELLING_SHARE * rows_of(counts)
        if telling and any(letters or count.meaning == "transfer" for count in graded_there):
            return letters + graded_there
        if zone.startswith(named.zones) and not scale.model_fields_set & {"scale", *RANGE_KEYS}:
            open_to_doubt = [*letters, *(count for count in counts if count.text is None and count.meaning)]
            pairs = zip(open_to_doubt, reread(open_to_doubt, name), strict=True)
            upside_down = named.lower_is_better and any(count.text is None for count in open_to_doubt)
            if upside_down or any(there.meaning not in (None, here.meaning) for here, there in pairs):
                return open_to_doubt + graded_there
    if letters and _lack_the_us_ladder(counts, letters):
        return letters + [count for count in codes if count.text == "CR"]
    return []


def _lack_the_us_ladder(counts: Sequence[GradeCount], letters: Sequence[GradeCount]) -> bool:
    """Return whether the letters have neither A nor B, or are a lone A among numbers, where it is absent or audit."""
    steps = {count.text[0] for count in counts if count.text and count.text in US_LETTERS and count.text != "F"}
    numbers = rows_of(count for count in counts if count.text is None)
    lone_a = steps == {"A"} and {count.text for count in letters} == {"A"} and numbers >= _FEWEST_NUMBERS
    return lone_a or ("D" in steps and not steps & {"A", "B"})
