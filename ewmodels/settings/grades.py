"""Defines the institution's grading scale and codes: the `[grades]` section of the settings."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

CodeMeaning = Literal["pass", "fail", "withdrawn", "incomplete", "audit", "transfer"]

# NC is left out: a site that gives it means a pass by CR, and must say so.
_COMMON_CODES: dict[CodeMeaning, str] = {
    "pass": "P S S/P PASS SAT",
    "fail": "U NP U/F FAIL UNSAT",
    "withdrawn": "W WD WP WF DR",
    "incomplete": "I IN INC IP NG NR",
    "audit": "AU AUD",
    "transfer": "CR T TR EX",
}
_LETTERS = ("A+", "A", "A-", "B+", "B", "B-", "C+", "C", "C-", "D+", "D", "D-", "F")
_GRADE_POINTS = (4.0, 4.0, 3.7, 3.3, 3.0, 2.7, 2.3, 2.0, 1.7, 1.3, 1.0, 0.7, 0.0)
_PERCENTAGES = (98.0, 95.0, 91.0, 88.0, 85.0, 81.0, 78.0, 75.0, 71.0, 68.0, 65.0, 61.0, 50.0)


class GradeSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    max: float = Field(4.0, description="The highest number on the grading scale.")
    min: float = Field(0.0, description="The lowest number on the grading scale.")
    pass_mark: float = Field(0.7, description="The worst grade that still passes. The default, a D-, is for 0-4 alone.")
    lower_is_better: bool = Field(False, description="True where the lowest number is the best grade, as on 1-5.")
    letters: dict[str, float] = Field(
        default={},
        description="Letter grades and their numbers, such as { AB = 3.5 }. "
        "A+ to F are built in for 0-4, 0-4.3 and 0-100; entries here add to them or replace them.",
    )
    codes: dict[str, CodeMeaning] = Field(
        default={},
        description='Codes that are not grades, such as { XF = "fail" }: pass, fail, withdrawn, incomplete, audit or '
        "transfer. Common ones (P, S, U, W, I, NG, AUD, CR, TR and others) are built in.",
    )
    resit: Literal["latest", "highest"] = Field(
        "latest", description="Which of several results for one course in one term counts, as after a resit."
    )
    flag_at: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="The chance of failing from which a forecast is at risk. "
        "By default, one chosen for the best F1 on the term held out in training.",
    )

    @field_validator("letters", "codes")
    @classmethod
    def _ignore_case(cls, table: dict[str, object]) -> dict[str, object]:
        return {text.strip().upper(): meaning for text, meaning in table.items()}

    @model_validator(mode="after")
    def _fits_the_scale(self) -> Self:
        scale = f"grades.min ({self.min:g}) and grades.max ({self.max:g})"
        if "pass_mark" not in self.model_fields_set and not self._grade_points:
            raise ValueError(f"set grades.pass_mark, the worst grade that passes between {scale}")
        if not self.min < self.pass_mark < self.max:
            raise ValueError(f"grades.pass_mark ({self.pass_mark:g}) must lie between {scale}")
        if outside := sorted(text for text, number in self.letters.items() if not self.min <= number <= self.max):
            raise ValueError(f"grades.letters {', '.join(outside)} must lie between {scale}")
        if both := sorted(self.letters.keys() & self.codes.keys()):
            raise ValueError(f"{', '.join(both)} is in both grades.letters and grades.codes: remove one")
        return self

    @property
    def _grade_points(self) -> bool:
        return self.min == 0 and 4 <= self.max < 4.4 and not self.lower_is_better

    def known_letters(self) -> dict[str, float]:
        """Return every letter and its number. Letters have a conventional value only on the two American scales."""
        built_in: dict[str, float] = {}
        if self._grade_points:
            built_in = dict(zip(_LETTERS, _GRADE_POINTS, strict=True)) | {"A+": self.max}
        elif (self.min, self.max, self.lower_is_better) == (0, 100, False):
            built_in = dict(zip(_LETTERS, _PERCENTAGES, strict=True))
        return {text: number for text, number in (built_in | self.letters).items() if text not in self.codes}

    def known_codes(self) -> dict[str, CodeMeaning]:
        built_in = {text: meaning for meaning, texts in _COMMON_CODES.items() for text in texts.split()}
        return {text: meaning for text, meaning in (built_in | self.codes).items() if text not in self.letters}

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
