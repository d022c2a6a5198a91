"""Small batches of model inputs, made without Spark."""

import numpy as np

from ewmodels.risk.inputs import GAPS, SEQUENCE_FIELDS, VECTOR
from ewmodels.risk.rows import RiskRows


def entry(**fields):
    return sum(value << SEQUENCE_FIELDS[name][0] for name, value in fields.items())


def with_sequences(*sequences):
    return RiskRows.of([[0.0] * len(VECTOR)] * len(sequences), list(sequences))


def random_rows(count, seed=0):
    """Rows whose outcome follows missing work and activity, with noise."""
    random = np.random.default_rng(seed)
    inputs = random.gamma(2, 3, (count, len(VECTOR))).round(1).astype(np.float32)
    inputs[random.random(count) < 0.2, VECTOR.index("current_score")] = np.nan
    inputs[:, VECTOR.index("course_identity")] = random.integers(3, size=count)
    inputs[:, VECTOR.index("day_of_course")] = 70
    inputs[:, VECTOR.index("course_difficulty")] = 0
    inputs[:, [VECTOR.index(name) for name in GAPS]] = random.normal(0, 1, (count, len(GAPS)))
    sequences = [
        [entry(window=int(w), views=int(random.integers(1, 30))) for w in np.sort(random.choice(400, n, replace=False))]
        for n in random.integers(0, 90, count)
    ]
    rows = RiskRows.of(list(inputs), sequences)
    return rows, rows.column("num_missing") - rows.column("views_14d") + random.normal(0, 2, count) > 2
