"""Runs the README's OULAD commands, timed, then a backfill, and measures its scores on five days of 2014J.

python -m benchmarks.oulad oulad.zip NEW_DIR
"""

import argparse
from datetime import date, timedelta
from pathlib import Path

from benchmarks.measure import ew
from ewmodels.modelling.harness import Backtest
from ewmodels.settings.site import load
from ewmodels.warehouse.reader import Reader

START, DAYS = date(2014, 10, 1), (14, 28, 42, 56, 70)
PUBLISHED = f"""
select student_id as student, day_of_course::int as day, risk as probability, at_risk as flagged,
       outcome != 'pass' or dropped_at is not null as failed
from course_risk join enrollments using (student_id, course_id)
where day_of_course in {DAYS}
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("oulad", type=Path)
    parser.add_argument("site", type=Path)
    args = parser.parse_args()
    commands = [
        ("init", args.site, "--source", f"oulad={args.oulad}"),
        ("ingest",),
        ("train", "risk", "--terms", "2013B,2013J"),
        ("run", "--as-of", "2014-10-29"),
        ("sql", "select * from course_risk_current order by risk desc limit 10"),
    ]
    costs = {command[0]: ew(args.site, *command) for command in commands}
    for name, cost in costs.items():
        print(f"ew {name}: {cost.seconds:.1f} s, {cost.gigabytes:.1f} GB")
    print(f"Together: {sum(cost.seconds for cost in costs.values()):.0f} s")
    reader = Reader(load(args.site))
    print(reader.records("select count(*) as rows, count(distinct student_id) as students from course_risk_current"))
    print(reader.records("select sum(page_views) as clicks from activity_windows"), flush=True)

    backfill = ew(args.site, "run", "--as-of", START + timedelta(1), "--until", START + timedelta(70), "--replace")
    print(f"A backfill of 70 nights: {backfill}, the cost of {backfill.seconds / costs['run'].seconds:.1f}")
    rows = Reader(load(args.site)).query(PUBLISHED).to_pandas()
    metrics = Backtest(rows, {"published": rows[["probability", "flagged"]]}).metrics("day")
    shown = metrics[metrics["metric"].isin(["auc", "ece", "mean_probability", "fail_rate", "flag_rate"])]
    print(
        shown.sort_values("metric", kind="stable")
        .drop(columns=["contender", "group_by"])
        .round(4)
        .to_string(index=False)
    )


if __name__ == "__main__":
    main()
