"""Defines the institution's grading scale and codes: the `[grades]` section of the settings."""

import difflib
from fnmatch import fnmatchcase
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from ewmodels.settings.named_scales import COMMON_CODES, NAMED_SCALES, CodeMeaning, NamedScale

RANGE_KEYS = ("min", "max", "pass_mark", "lower_is_better")
_FULL_MARKS = (10, 20, 30, 100)
"""The tops of the scales on which a grade is a share of full marks."""


class PassMark(BaseModel):
    """Another pass mark for the courses and the programme that match. `*` stands for any text, and case is ignored."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    mark: float | str
    course: str | None = None
    program: str | None = None

    def covers(self, course: str, program: str | None) -> bool:
        pairs = ((self.course, course), (self.program, program or ""))
        return all(not pattern or fnmatchcase(text.casefold(), pattern.casefold()) for pattern, text in pairs)


class GradeSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    scale: str | None = Field(
        None,
        description=f"A grading scale by name: {', '.join(NAMED_SCALES)}. It gives max, min, pass_mark, "
        "lower_is_better, and its own letters and codes. Any of those that you set overrides it.",
    )
    max: float = Field(4.0, description="The highest number on the grading scale.")
    min: float = Field(0.0, description="The lowest number on the grading scale.")
    pass_mark: float = Field(0.7, description="The worst grade that still passes. On 0-4, the default is a D-.")
    lower_is_better: bool = Field(False, description="True where the lowest number is the best grade, as on 1-5.")
    letters: dict[str, float] = Field(
        default={},
        description="Letter grades and their numbers, such as { AB = 3.5 }. "
        "They add to or replace the named scale's, or A+ to F on an unnamed 0-4, 0-4.3 or 0-100.",
    )
    codes: dict[str, CodeMeaning] = Field(
        default={},
        description='Codes that are not grades, such as { XF = "fail" }: pass, fail, withdrawn, incomplete, audit or '
        "transfer. Common ones (P, S, U, W, I, NG, AUD, CR, TR and others) are built in.",
    )
    most_grades_fail: bool = Field(
        False, description="True confirms a scale under which most grades fail. Otherwise such a scale stops the run."
    )
    resit: Literal["latest", "highest"] = Field(
        "latest", description="Which of several results for one course in one term counts, as after a resit."
    )
    pass_marks: list[PassMark] = Field(
        default=[],
        description='Other pass marks for forecasts, such as [{ course = "NURS*", program = "Nursing", mark = "C" }]. '
        "The first that matches applies.",
    )
    dfw_mark: float | str | None = Field(
        None,
        description="The worst grade that is neither a D nor a failure, for `dfw_probability`. "
        "By default it is C- on the American scales, and the pass mark on others.",
    )
    flag_at: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="The chance of failing from which a forecast is at risk. "
        "By default, one chosen for the best F1 on the term held out in training.",
    )

    @classmethod
    def named(cls, name: str) -> Self:
        return cls.model_validate({"scale": name})

    @field_validator("scale")
    @classmethod
    def _known_name(cls, given: str | None) -> str | None:
        name = given and "-".join(given.lower().replace("_", " ").split())
        if name is not None and name not in NAMED_SCALES:
            close = "".join(f'write "{one}", or ' for one in difflib.get_close_matches(name, NAMED_SCALES, 1, 0.7))
            raise ValueError(f"not a named scale; {close}choose from {', '.join(NAMED_SCALES)}")
        return name

    @field_validator("letters", "codes")
    @classmethod
    def _ignore_case(cls, table: dict[str, object]) -> dict[str, object]:
        return {text.strip().upper(): meaning for text, meaning in table.items()}

    @model_validator(mode="after")
    def _fits_the_scale(self) -> Self:
        if self.scale:
            # Assigning them would mark them as set by the site.
            given = NAMED_SCALES[self.scale].range()
            vars(self).update({key: value for key, value in given.items() if key not in self.model_fields_set})
        scale = f"grades.min ({self.min:g}) and grades.max ({self.max:g})"
        if "pass_mark" not in self.model_fields_set and not (self._preset or self._grade_points):
            raise ValueError(
                f"set grades.pass_mark, the worst grade that passes between {scale}, and grades.lower_is_better if "
                "the lowest is the best; or name a whole scale in grades.scale"
            )
        if not self.min < self.pass_mark < self.max:
            raise ValueError(f"grades.pass_mark ({self.pass_mark:g}) must lie between {scale}")
        if outside := sorted(text for text, number in self.letters.items() if not self.min <= number <= self.max):
            raise ValueError(f"grades.letters {', '.join(outside)} must lie between {scale}")
        if both := sorted(self.letters.keys() & self.codes.keys()):
            raise ValueError(f"{', '.join(both)} is in both grades.letters and grades.codes: remove one")
        for mark in (*(rule.mark for rule in self.pass_marks), *filter(None, [self.dfw_mark])):
            if isinstance(mark, str) and mark.strip().upper() not in self.known_letters():
                raise ValueError(f"the mark {mark!r} is not a letter of this scale; give a number, without quotes")
            if not self.min <= self._number(mark) <= self.max:
                raise ValueError(f"the mark {mark} must lie between {scale}")
        return self

    def _number(self, mark: float | str) -> float:
        return self.known_letters()[mark.strip().upper()] if isinstance(mark, str) else mark

    def pass_mark_for(self, course: str, program: str | None) -> float:
        return next(
            (self._number(rule.mark) for rule in self.pass_marks if rule.covers(course, program)), self.pass_mark
        )

    def line_under(self, mark: float) -> float:
        """Return, on 0-1, the line that a grade must reach to be as good as `mark`.

        Where the mark is a letter's number, the line lies halfway to the next letter down. A percentage is exact.
        """
        if self.max >= 100 and mark in (self.dfw_mark, *(rule.mark for rule in self.pass_marks)):
            return (mark - self.worst) / self.span
        shares = [(number - self.worst) / self.span for number in (mark, *self.known_letters().values())]
        share, worse = shares[0], [other for other in shares if other < shares[0]]
        return (share + max(worse)) / 2 if mark != self.pass_mark and worse and share in shares[1:] else share

    @property
    def dfw_line(self) -> float:
        american = self.known_letters().keys() >= {"C-", "D+"} and self.scale in (None, "us", "percent")
        mark = self.dfw_mark if self.dfw_mark is not None else "C-" if american else self.pass_mark
        return max(self.line_under(self._number(mark)), self.pass_share)

    @property
    def _grade_points(self) -> bool:
        return self.min == 0 and 4 <= self.max < 4.4 and not self.lower_is_better

    @property
    def _preset(self) -> NamedScale | None:
        """The named scale, unless other keys have moved so far from it that its numbers no longer hold."""
        named = NAMED_SCALES.get(self.scale or "")
        if named and named.lower_is_better == self.lower_is_better and abs(self.max - named.max) <= named.max / 4:
            return named
        return None

    def _built_in_letters(self) -> dict[str, float]:
        if self.scale not in (None, "us", "percent"):
            letters = self._preset.letters if self._preset else {}
            return {text: float(number) for text, number in letters.items() if self.min <= number <= self.max}
        if self._grade_points:
            return {**NAMED_SCALES["us"].letters, "A+": self.max}
        if (self.min, self.max, self.lower_is_better) == (0, 100, False):
            letters = NAMED_SCALES["percent"].letters
            # F must fail where the pass mark is 50 or under too.
            return {**letters, "F": letters["F"] if self.pass_mark > letters["F"] else self.pass_mark * 0.75}
        return {}

    def known_letters(self) -> dict[str, float]:
        """Return every letter and its number. With no named scale, only the two American ranges have any built in."""
        letters = self._built_in_letters() | self.letters
        return {text: number for text, number in letters.items() if text not in self.codes}

    def known_codes(self) -> dict[str, CodeMeaning]:
        """Return every code and its meaning. A text that is a letter of the scale is no code."""
        named = NAMED_SCALES.get(self.scale or "")
        # A letter that lost its number to other keys becomes unknown, rather than a common code.
        letters = {*self.letters, *(named.letters if named else ())}
        built_in = COMMON_CODES | dict(named.codes if named else {})
        return {text: meaning for text, meaning in built_in.items() if text not in letters} | self.codes

    def assumed(self) -> set[str]:
        """Return the letters and codes whose American meaning the site has neither given nor chosen by name."""
        if self.scale == "us":
            return set()
        letters = self._built_in_letters() if self.scale in (None, "percent") else {}
        codes = COMMON_CODES.keys() & self.known_codes().keys()
        named = NAMED_SCALES[self.scale].codes if self.scale else {}
        return {*letters, *codes} - {*self.letters, *self.codes, *named}

    @property
    def pass_percent(self) -> float | None:
        """The percentage that passes, or None if the scale does not say."""
        if self.max in _FULL_MARKS and self.min in (0, 1) and not self.lower_is_better:
            return round(100 * self.pass_mark / self.max, 6)
        named = self._preset
        return named.pass_percent if named and named.pass_mark == self.pass_mark else None

    @property
    def worst(self) -> float:
        return self.max if self.lower_is_better else self.min

    @property
    def span(self) -> float:
        """Best minus worst, so that `(grade - worst) / span` is on 0-1 with 1 the best."""
        return self.min - self.max if self.lower_is_better else self.max - self.min

    @property
    def pass_share(self) -> float:
        return (self.pass_mark - self.worst) / self.span
