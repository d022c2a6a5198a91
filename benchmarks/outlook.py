"""Measures how often the outlooks' 80% intervals held what then happened.

python -m benchmarks.outlook SITE TERM

SITE has published nights of TERM, or a night with a forecast for it, and now has that term's results too.
"""

import argparse
from pathlib import Path

import pandas as pd

from ewmodels import Site

RUNNING = """
select *, (select count(*) from course_risk r join enrollment_outcomes using (student_id, course_id)
           where (r.as_of, r.course_id) = (o.as_of, o.course_id) and risk is not null and outcome != 'pass') as failed
from course_outlook o where term_id = $1 and stage = 'running'
"""
GRADED = """
with graded as (
    select student_id, term_id, course_code, max(try_cast(grade as double)) as grade, max(credits) as credits
    from grades where term_id = $1 group by all
), forecast as (select * from grade_forecast join graded using (student_id, term_id, course_code))
"""
COMING = f"""{GRADED}
select * from course_outlook join (
    select as_of, term_id, course_code, count_if(grade < pass_mark) as failed from forecast group by all
) using (as_of, term_id, course_code) where stage = 'coming'
"""
STUDENTS = f"""{GRADED}
select * from student_outlook join (
    select as_of, student_id, weighted_avg(grade, coalesce(credits, 1)) as gpa,
           sum(credits * (grade >= pass_mark)::int) as passed
    from forecast group by all having count(grade) = count(*)
) using (as_of, student_id)
"""


def coverage(site: Site, term: str) -> pd.DataFrame:
    """Return the share inside its interval for each kind of row. A coming term's grades must be numbers."""
    running, coming, students = (site.stream(sql, [term]).read_all().to_pandas() for sql in (RUNNING, COMING, STUDENTS))
    tested = {
        "running courses": (running, "failed", "failures"),
        "coming courses": (coming, "failed", "failures"),
        "coming courses of 20 or more": (coming[coming["students"] >= 20], "failed", "failures"),
        "students' mean grades": (students, "gpa", "gpa"),
        "students' credits": (students.dropna(subset="expected_credits"), "passed", "credits"),
    }
    found = {
        name: {
            "rows": len(rows),
            "inside": rows[real].between(rows[f"{interval}_low"], rows[f"{interval}_high"]).mean(),
            "below": (rows[real] < rows[f"{interval}_low"]).mean(),
        }
        for name, (rows, real, interval) in tested.items()
        if len(rows)
    }
    return pd.DataFrame.from_dict(found, "index")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", type=Path)
    parser.add_argument("term")
    args = parser.parse_args()
    print(coverage(Site.open(args.site), args.term).round(3).to_string())
