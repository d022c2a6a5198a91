"""Simulates the course catalogue: departments, levels, prerequisites and how each course is run."""

from dataclasses import dataclass

import numpy as np

from ewmodels.simulator.sizes import Size

LEVELS = 4
DEPARTMENTS = {
    "MATH": "Mathematics",
    "BIOL": "Biology",
    "ENGL": "English",
    "COMP": "Computing",
    "ECON": "Economics",
    "CHEM": "Chemistry",
    "HIST": "History",
    "PSYC": "Psychology",
    "PHYS": "Physics",
    "NURS": "Nursing",
    "ACCT": "Accounting",
    "SOCI": "Sociology",
    "PHIL": "Philosophy",
    "GEOG": "Geography",
    "STAT": "Statistics",
    "MUSC": "Music",
    "EDUC": "Education",
    "ENGR": "Engineering",
    "POLS": "Politics",
    "LING": "Linguistics",
}


@dataclass(frozen=True)
class Catalogue:
    """The courses on offer, with one entry a course code, ordered by department, then level."""

    code: np.ndarray
    title: np.ndarray
    department: np.ndarray  # a position in DEPARTMENTS
    prerequisite: np.ndarray  # a position in this catalogue, or -1
    credits: np.ndarray
    difficulty: np.ndarray
    lms_use: np.ndarray  # multiplies everyone's activity
    offline: np.ndarray  # hardly uses the LMS: paper exams and nothing else
    width: int  # courses a department offers at one level


def build_catalogue(size: Size, rng: np.random.Generator) -> Catalogue:
    width = max(1, size.catalogue // (size.departments * LEVELS))
    position = np.arange(size.departments * LEVELS * width)
    department, within = np.divmod(position, LEVELS * width)
    level, slot = np.divmod(within, width)
    number = (level + 1) * 100 + slot + 1
    prefixes, names = list(DEPARTMENTS), list(DEPARTMENTS.values())
    offline = position % 13 == 9
    return Catalogue(
        code=np.array([f"{prefixes[d]}{n}" for d, n in zip(department, number, strict=True)]),
        title=np.array([f"{names[d]} {n}" for d, n in zip(department, number, strict=True)]),
        department=department,
        prerequisite=np.where((level > 0) & (rng.random(len(position)) < 0.6), position - width, -1),
        credits=rng.choice([3, 3, 3, 4], len(position)),
        difficulty=rng.normal(0, 0.3, len(position)),
        lms_use=np.where(offline, 0.04, rng.lognormal(0, 0.3, len(position))),
        offline=offline,
        width=width,
    )
