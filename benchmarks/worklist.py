"""Measures how many of the students on OULAD's weekly lists went on to fail, by the site's model and by the rule.

python -m benchmarks.worklist SITE NEW_DIR

SITE holds OULAD and a model trained on 2013. It is copied, and stays as it is.
"""

import argparse
import shutil
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from ewmodels import Site, night
from ewmodels.academic.tables import OUTREACH, STUDENTS
from ewmodels.risk.tables import COURSE_RISK
from ewmodels.runs.run import Run, open_run
from ewmodels.serving.publish.publication import Publication
from ewmodels.serving.publish.worklists import make_lists
from ewmodels.serving.worklist.contacts import read_contacts

MONDAYS = [date(2014, 10, 6) + timedelta(7 * week) for week in range(11)]
"""Days 5 to 75 of 2014J. The first is scored only so that the second has a week's change."""
CASELOAD, DRAWS = 300, 1000
SCORED = """
select as_of, student_id, course_id, risk, outcome != 'pass' or dropped_at is not null as failed
from course_risk join enrollments using (student_id, course_id) where list_contains($1, as_of)
"""


def seeded_caseloads(scored: pd.DataFrame) -> pd.DataFrame:
    """Share out the students of the first list's night at random. Those left over have no adviser."""
    students = np.random.default_rng(0).permutation(np.unique(scored["student_id"][scored["as_of"] == MONDAYS[1]]))
    students = students[: len(students) // CASELOAD * CASELOAD]
    return pd.DataFrame({"student_id": students, "adviser_id": [f"A{n // CASELOAD}" for n in range(len(students))]})


def weekly_lists(run: Run, reach_everyone: bool) -> pd.DataFrame:
    warehouse, listed = run.warehouse, []
    for monday in MONDAYS[1:]:
        calls = [row | {"contacted_at": datetime.combine(row["as_of"], time(12), UTC)} for row in listed]
        warehouse.overwrite(OUTREACH, warehouse.rows(OUTREACH, calls * reach_everyone))
        lists = make_lists(Publication(run, monday, warehouse.nights(COURSE_RISK)), [monday], read_contacts(run))
        listed += [row for row in lists.rows if row["adviser_id"]]
    return pd.DataFrame(listed)[["as_of", "adviser_id", "student_id", "course_id"]]


def figures(listed: pd.DataFrame, scored: pd.DataFrame) -> dict[str, object]:
    """Measure some lists. The interval comes from resampling advisers."""
    rows = listed[["as_of", "adviser_id", "student_id", "course_id"]].merge(scored)
    totals = rows.groupby("adviser_id")["failed"].agg(["sum", "size"]).to_numpy(float)
    resampled = totals[np.random.default_rng(0).integers(len(totals), size=(DRAWS, len(totals)))].sum(1)
    low, high = np.percentile(resampled[:, 0] / resampled[:, 1], [2.5, 97.5])
    by_week = rows.groupby("as_of")["failed"].mean()
    failing = scored.loc[scored["failed"] & (scored["as_of"] >= MONDAYS[1]), "student_id"].nunique()
    return {
        "places": len(rows),
        "students": rows["student_id"].nunique(),
        "precision": rows["failed"].mean(),
        "low": low,
        "high": high,
        **{f"day {5 + 7 * week}": by_week.get(MONDAYS[week]) for week in (1, 4, 10)},
        "failures listed": rows.loc[rows["failed"], "student_id"].nunique() / failing,
    }


def measure(site: Site) -> dict[str, dict[str, object]]:
    with open_run(site.settings, "benchmark") as run:
        night.score(run, MONDAYS, replace=True, only="risk")
        scored = site.stream(SCORED, [MONDAYS]).read_all().to_pandas()
        advisers = seeded_caseloads(scored)
        scored = scored.merge(advisers)
        run.warehouse.overwrite(STUDENTS, run.warehouse.rows(STUDENTS, advisers.to_dict("records")))
        found = {
            "no contact is logged": weekly_lists(run, reach_everyone=False),
            "everyone listed is reached": weekly_lists(run, reach_everyone=True),
        }
    everyone = scored[scored["as_of"] >= MONDAYS[1]]
    worst = everyone.sort_values("risk", ascending=False, kind="stable").drop_duplicates(["as_of", "student_id"])
    found["highest risks alone"] = worst.groupby(["as_of", "adviser_id"]).head(site.settings.worklist.size)
    found["every enrolment"] = everyone
    return {name: figures(listed, scored) for name, listed in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", type=Path)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    for scorer in ("model", "rule"):
        site = Site.open(shutil.copytree(args.site, args.folder / scorer))
        site.relocate()
        if scorer == "rule":
            site.settings.risk.starter = False
            site.rollback("risk")
        print(f"By the {scorer}\n{pd.DataFrame.from_dict(measure(site), 'index').round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
