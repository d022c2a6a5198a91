"""Lists the grading scales that `grades.scale` can name, and the codes that registrars have in common."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

CodeMeaning = Literal["pass", "fail", "withdrawn", "incomplete", "audit", "transfer"]


@dataclass(frozen=True)
class NamedScale:
    min: float
    max: float
    pass_mark: float
    lower_is_better: bool = False
    letters: Mapping[str, float] = field(default_factory=dict)
    codes: Mapping[str, CodeMeaning] = field(default_factory=dict)
    pass_percent: float | None = None
    """The percentage that passes by custom, on a scale whose numbers are not shares of full marks."""
    numbers: tuple[float, ...] | None = None
    """The numbers that its registrars write, or None for any. They serve only to suggest the scale."""
    zones: tuple[str, ...] = ()
    """How the names of its country's time zones begin. They too serve only to suggest the scale."""

    def range(self) -> dict[str, float | bool]:
        """Return the keys of `[grades]` that the name stands for."""
        numbers = {"min": float(self.min), "max": float(self.max), "pass_mark": float(self.pass_mark)}
        return numbers | {"lower_is_better": self.lower_is_better}


def _each[Meaning](texts_of: Mapping[Meaning, str]) -> dict[str, Meaning]:
    return {text: meaning for meaning, texts in texts_of.items() for text in texts.split(", ")}


# NC is left out: a site that gives it means a pass by CR, and must say so.
COMMON_CODES: dict[str, CodeMeaning] = _each(
    {
        "pass": "P, S, S/P, PASS, SAT",
        "fail": "U, NP, U/F, FAIL, UNSAT",
        "withdrawn": "W, WD, WP, WF, DR",
        "incomplete": "I, IN, INC, IP, NG, NR",
        "audit": "AU, AUD",
        "transfer": "CR, T, TR, EX",
    }
)
US_LETTERS = ("A+", "A", "A-", "B+", "B", "B-", "C+", "C", "C-", "D+", "D", "D-", "F")
_GRADE_POINTS = (4.0, 4.0, 3.7, 3.3, 3.0, 2.7, 2.3, 2.0, 1.7, 1.3, 1.0, 0.7, 0.0)
_PERCENTAGES = (98.0, 95.0, 91.0, 88.0, 85.0, 81.0, 78.0, 75.0, 71.0, 68.0, 65.0, 61.0, 50.0)
_ECTS = NamedScale(0, 5, 1, letters=_each({5: "A", 4: "B", 3: "C", 2: "D", 1: "E", 0: "FX, F"}), numbers=())

NAMED_SCALES = {
    "us": NamedScale(0, 4, 0.7, letters=dict(zip(US_LETTERS, _GRADE_POINTS, strict=True))),
    "percent": NamedScale(0, 100, 60, letters=dict(zip(US_LETTERS, _PERCENTAGES, strict=True))),
    "ects": _ECTS,
    "australia": NamedScale(
        min=0,
        max=7,
        pass_mark=4,
        letters=_each(
            {7: "HD, H1", 6.5: "H2A", 6: "D, DI, DN, H2B", 5.5: "H3", 5: "CR, C", 4: "P, PA, PS", 0: "F, FL, N, NN"}
        ),
        codes=_each({"pass": "PC, SY, NGP", "fail": "WF, AF"}),
        pass_percent=50,
        numbers=(1, 2, 3, 4, 5, 6, 7),
        zones=("Australia/",),
    ),
    "austria": NamedScale(
        min=1,
        max=5,
        pass_mark=4,
        lower_is_better=True,
        letters=_each({1: "SEHR GUT", 2: "GUT", 3: "BEFRIEDIGEND", 4: "GENÜGEND", 5: "NICHT GENÜGEND"}),
        codes=_each({"pass": "MIT ERFOLG TEILGENOMMEN", "fail": "OHNE ERFOLG TEILGENOMMEN"}),
        pass_percent=50,
        numbers=(1, 2, 3, 4, 5),
        zones=("Europe/Vienna", "Europe/Prague"),
    ),
    "brazil": NamedScale(
        min=0,
        max=10,
        pass_mark=5,
        codes=_each({"pass": "APROVADO", "fail": "REPROVADO", "withdrawn": "TRANCADO"}),
        zones=tuple(f"America/{city}" for city in ("Sao_Paulo", "Bahia", "Belem", "Fortaleza", "Manaus", "Recife")),
    ),
    "czechia": NamedScale(
        min=1,
        max=4,
        pass_mark=3,
        lower_is_better=True,
        letters=_each({1: "A", 1.5: "B", 2: "C", 2.5: "D", 3: "E", 4: "FX, F"}),
        codes=_each({"pass": "Z"}),
        pass_percent=50,
        numbers=(1, 1.5, 2, 2.5, 3, 4),
        zones=("Europe/Prague", "Europe/Bratislava"),
    ),
    "denmark": NamedScale(
        min=-3,
        max=12,
        pass_mark=2,
        codes=_each({"pass": "BESTÅET", "fail": "IKKE BESTÅET, IB"}),
        numbers=(-3, 0, 2, 4, 7, 10, 12),
        zones=("Europe/Copenhagen",),
    ),
    "finland": NamedScale(
        min=0,
        max=5,
        pass_mark=1,
        codes=_each({"pass": "HYV, HYVÄKSYTTY", "fail": "HYL, HYLÄTTY"}),
        numbers=(0, 1, 2, 3, 4, 5),
        zones=("Europe/Helsinki",),
    ),
    "france": NamedScale(
        min=0,
        max=20,
        pass_mark=10,
        codes=_each({"pass": "ADM", "fail": "AJ, DEF, ABI", "incomplete": "ABJ"}),
        zones=("Europe/Paris", "Europe/Brussels", "Europe/Lisbon"),
    ),
    "germany": NamedScale(
        min=1,
        max=5,
        pass_mark=4,
        lower_is_better=True,
        codes=_each({"pass": "BE, BESTANDEN", "fail": "NB, EN, NICHT BESTANDEN"}),
        pass_percent=50,
        numbers=(1, 1.3, 1.7, 2, 2.3, 2.7, 3, 3.3, 3.7, 4, 4.3, 4.7, 5),
        zones=("Europe/Berlin",),
    ),
    "india": NamedScale(
        min=0,
        max=10,
        pass_mark=4,
        letters=_each({10: "O", 9: "A+", 8: "A", 7: "B+", 6: "B", 5: "C", 4: "P", 0: "F"}),
        codes=_each({"fail": "AB"}),
        numbers=(0, 4, 5, 6, 7, 8, 9, 10),
        zones=("Asia/Kolkata", "Asia/Calcutta"),
    ),
    "italy": NamedScale(
        min=0,
        max=30,
        pass_mark=18,
        letters=_each({30: "30L, 30 L, 30 E LODE"}),
        codes=_each({"pass": "IDONEO", "fail": "NON IDONEO, RESPINTO, INSUFFICIENTE", "withdrawn": "RITIRATO"}),
        zones=("Europe/Rome",),
    ),
    "netherlands": NamedScale(
        min=1,
        max=10,
        pass_mark=5.5,
        codes=_each({"pass": "V, VOLDOENDE, AVV", "fail": "ONVOLDOENDE, NAV, NVD", "transfer": "VR"}),
        zones=("Europe/Amsterdam",),
    ),
    "new-zealand": NamedScale(
        min=0,
        max=9,
        pass_mark=1,
        letters=dict(zip(US_LETTERS, range(9, 0, -1), strict=False)) | _each({0: "D+, D, D-, E"}),
        codes=_each({"fail": "F, DNC, DNS"}),
        pass_percent=50,
        numbers=(),
        zones=("Pacific/Auckland",),
    ),
    "norway": replace(_ECTS, codes=_each({"pass": "BESTÅTT", "fail": "IKKE BESTÅTT"}), zones=("Europe/Oslo",)),
    "philippines": NamedScale(
        min=1,
        max=5,
        pass_mark=3,
        lower_is_better=True,
        codes=_each({"withdrawn": "DRP"}),
        numbers=(1, 1.25, 1.5, 1.75, 2, 2.25, 2.5, 2.75, 3, 4, 5),
        zones=("Asia/Manila",),
    ),
    "spain": NamedScale(
        min=0,
        max=10,
        pass_mark=5,
        letters=_each(
            {
                10: "MH, MATRÍCULA DE HONOR",
                9.5: "SB, SOBRESALIENTE",
                8: "NT, NOTABLE",
                6: "AP, APROBADO",
                2.5: "SS, SUSPENSO",
            }
        ),
        codes=_each({"pass": "APTO", "fail": "NO APTO, NO PRESENTADO"}),
        zones=("Europe/Madrid", "Atlantic/Canary"),
    ),
    # One Swedish university may use U-G-VG, U-3-4-5 and A-F side by side, so all three are put on the second.
    "sweden": NamedScale(
        min=2,
        max=5,
        pass_mark=3,
        letters=_each({5: "VG, A", 4.5: "B", 4: "C", 3.5: "G, D", 3: "E", 2.5: "FX", 2: "U, F"}),
        numbers=(3, 4, 5),
        zones=("Europe/Stockholm",),
    ),
    "switzerland": NamedScale(
        min=1,
        max=6,
        pass_mark=4,
        pass_percent=60,
        numbers=tuple(quarters / 4 for quarters in range(4, 25)),
        zones=("Europe/Zurich",),
    ),
    "uk": NamedScale(0, 100, 40, codes=_each({"fail": "F"}), zones=("Europe/London", "Europe/Dublin")),
}
