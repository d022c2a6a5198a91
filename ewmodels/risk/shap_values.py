"""Hands the stored contributions to shap, so that shap's own plots can draw them."""

from datetime import date

import numpy as np
import pandas as pd
import shap

from ewmodels.errors import UserError
from ewmodels.risk.inputs import BY_NAME, FACTORS
from ewmodels.risk.wording import WORDINGS
from ewmodels.warehouse.reader import Reader

MEASURES = [next(wording.name for wording in WORDINGS if BY_NAME[wording.name].factor == factor) for factor in FACTORS]
"""For each factor, the input that stands for it in a plot."""
CONTRIBUTIONS = [f"contribution_{factor}" for factor in FACTORS]
_ROWS = f"""
select student_id, course_id, base_risk, {", ".join(CONTRIBUTIONS + MEASURES)} from course_risk
where as_of = $1 and risk is not null and coalesce(student_id = $2, $2 is null) and coalesce(course_id = $3, $3 is null)
order by student_id, course_id
"""


def published_shap_values(
    reader: Reader, as_of: date | None, student: str | None, course: str | None
) -> shap.Explanation:
    """Return the Shapley values that were stored on one night, by default the latest. Nothing is scored again."""
    nights = [row["as_of"] for row in reader.records("select distinct as_of from course_risk")]
    if not nights:
        raise UserError("No course risk has been scored yet. Run `ew run`.")
    night = min(nights, key=lambda night: abs(night - (as_of or date.max)))
    if as_of and night != as_of:
        raise UserError(f"Nothing was scored on {as_of}. The nearest night is {night}.")
    rows = reader.query(_ROWS, [night, student, course]).to_pandas()
    if rows.empty:
        raise UserError(f"No such enrolment has a score on {night}. Check the ids against `course_risk`.")
    return explanation(rows, (rows["student_id"] + " in " + rows["course_id"]).tolist())


def explanation(rows: pd.DataFrame, names: list[str] | None = None) -> shap.Explanation:
    """Build an explanation from rows that have `base_risk`, `CONTRIBUTIONS` and `MEASURES`."""
    shown = [
        rows[name].map(lambda v, name=name: f"{name} {'unknown' if np.isnan(v) else f'{v:g}'}") for name in MEASURES
    ]
    return shap.Explanation(
        values=rows[CONTRIBUTIONS].to_numpy(float),
        base_values=rows["base_risk"].to_numpy(float),
        data=rows[MEASURES].to_numpy(float),
        display_data=np.column_stack(shown),
        feature_names=list(FACTORS),
        instance_names=names,
    )
