"""Keeps only those extra columns of `students` that put students into groups, which is all that an audit needs."""

import re

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ewmodels.academic.tables import MOST_GROUPS
from ewmodels.settings.spelling import plain_name
from ewmodels.text import printable

LEAST_MEAN_GROUP = 2
# In a small college even first names and birthdays repeat.
_PERSONAL = re.compile(
    r"(student|preferred|legal)?(first|given|fore|middle|last|family|sur|full|display|sortable|user|nick|f|l)?names?"
    r"|(first|middle|last)(initial)?|.*(e?mail(address)?|phone(number)?|mobile|address(line)?|street)\d?"
    r"|ssn|dob|birth(date|day)|dateofbirth"
)


def is_personal(column: str) -> bool:
    return bool(_PERSONAL.fullmatch(plain_name(column)))


def with_groups_only(students: DataFrame) -> tuple[DataFrame, str | None]:
    """Return the students without the columns that describe individuals, and a sentence that names any such."""
    values = F.from_json("audit", "map<string, string>")
    cells = students.select(F.explode(values))
    sizes = cells.groupBy("key").agg(F.count_distinct("value"), F.count("value")).collect()
    left_out = sorted(
        name
        for name, groups, rows in sizes
        if is_personal(name) or groups > MOST_GROUPS or rows < LEAST_MEAN_GROUP * groups
    )
    if not left_out:
        return students, None
    kept = F.map_filter(values, lambda name, _: ~name.isin(left_out))
    return students.withColumn("audit", F.to_json(kept)), (
        f"These columns of `students` are not stored: {printable(', '.join(left_out))}. They describe individuals, and "
        f"the fairness audit can use only a column that sorts students into at most {MOST_GROUPS} groups."
    )
