import random

import numpy as np
import pyarrow as pa
from scipy.optimize import linprog

from ewmodels.serving.snapshots.suppression import aggregate


def snapshot(*courses):
    """Each course is its department, its enrolments and how many of them are flagged."""
    rows = [
        {"department": department, "course_code": f"c{n}", "student_id": f"{n}-{s}", "at_risk": s < flagged}
        for n, (department, size, flagged) in enumerate(courses)
        for s in range(size)
    ]
    return pa.Table.from_pylist(rows).append_column("forecast_at_risk", pa.nulls(len(rows), pa.bool_()))


def counts(rows, by, least=5):
    return {row[by]: (row["enrollments"], row["at_risk"]) for row in aggregate(rows, by, least).to_pylist()}


def test_a_small_cell_takes_the_smallest_useful_partner_with_it():
    rows = snapshot(("A", 40, 2), ("B", 20, 0), ("C", 30, 9), ("D", 90, 20))
    hidden = (None, None)
    assert counts(rows, "department") == {"A": hidden, "B": (20, 0), "C": hidden, "D": (90, 20), None: (180, 31)}


def test_a_group_in_which_nearly_everyone_is_flagged_is_withheld():
    assert counts(snapshot(("A", 30, 28), ("B", 30, 9), ("C", 60, 9)), "department")["A"] == (None, None)


def test_one_students_many_courses_do_not_make_a_crowd():
    rows = snapshot(("A", 30, 6), ("B", 30, 9), ("C", 60, 9))
    ids = ["same" if n < 6 else value for n, value in enumerate(rows["student_id"].to_pylist())]
    assert counts(rows.set_column(2, "student_id", pa.array(ids)), "department")["A"] == (None, None)


def test_no_small_cell_can_be_solved_for_from_exports_at_two_levels():
    small_cells = 0
    for seed in range(25):
        draw = random.Random(seed)
        sizes = [draw.choice([1, 3, 12, 40, 80]) for _ in range(9)]
        courses = [(draw.choice("ABCD"), size, draw.randint(0, size // 2)) for size in sizes]
        rows = snapshot(*courses)
        members = {f"c{n}": np.eye(9)[n] for n in range(9)} | {None: np.ones(9)}
        members |= {name: np.array([course[0] == name for course in courses], float) for name in "ABCD"}
        published = counts(rows, "department") | counts(rows, "course_code")
        shown = {name: cell for name, cell in published.items() if cell[0] is not None}
        for measure, least_each in ((0, 1), (1, 0)):
            truth = np.array([course[1 + measure] for course in courses])
            sums = {"A_eq": [members[name] for name in shown], "b_eq": [cell[measure] for cell in shown.values()]}
            assert np.array_equal(np.array(sums["A_eq"]) @ truth, sums["b_eq"])
            for name in published:
                if 0 < members[name] @ truth < 5:
                    small_cells += 1
                    low, high = (linprog(sign * members[name], **sums, bounds=(least_each, 999)) for sign in (1, -1))
                    assert -high.fun - low.fun >= 4, (seed, name)
    assert small_cells > 50
