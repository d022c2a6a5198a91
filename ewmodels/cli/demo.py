"""Simulate a college, run everything on its Canvas export and show the result."""

import argparse
import shlex
import sys
from datetime import timedelta
from pathlib import Path

from ewmodels.errors import UserError
from ewmodels.modelling.kinds import KINDS
from ewmodels.progress import step
from ewmodels.site import Site

NIGHTS = 8
ADVISER, OUTREACH = "ADV001", "registrar/outreach.csv"
LOWEST_FORECASTS = """
select student_id, course_code, round(predicted_grade) as grade, round(grade_low) as low, round(grade_high) as high,
       round(fail_probability, 2) as fail_probability
from grade_forecast order by grade_forecast.fail_probability desc limit 5
"""


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", nargs="?", type=Path, default=Path("ew-demo"), help="default: ew-demo")


def execute(args: argparse.Namespace) -> None:
    from ewmodels.cli.output import write_table
    from ewmodels.simulator import PASS_MARK, TIMEZONE, Size, simulate, write_tables
    from ewmodels.simulator.canvas import write_canvas

    size = Size(
        students=360, catalogue=30, departments=4, terms=3, weeks=12, load=(3, 4), views_a_session=2.5, turnover=0.1
    )
    folder, college = args.folder, simulate(size, seed=1)
    # The exports reach a day further, so that the user can log a call and run the next night.
    today, tomorrow = college.today, college.today + timedelta(1)
    if not (folder / "ew.toml").exists() and not any(folder.glob("*")):
        with step("simulating a college"):
            write_canvas(college, folder / "canvas", before=tomorrow, log_days=None, format="parquet")
            write_tables(college, folder / "registrar", before=tomorrow, only=("terms", "grades", "students"))
            (folder / OUTREACH).write_text("student_id,contacted_at,kind,result\n")
        sources = {"canvas": {"kind": "canvas", "path": "canvas"}, "registrar": {"kind": "tables", "path": "registrar"}}
        grades = {"max": 100, "pass_mark": PASS_MARK}
        # So small a college is done before the JVM's optimising compiler pays off.
        spark = {"conf": {"spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=300m"}}
        Site.create(
            folder, {"timezone": TIMEZONE, "simulated": True, "sources": sources, "grades": grades, "spark": spark}
        )
    if not (folder / "ew.toml").exists() or not (site := Site.open(folder)).settings.simulated:
        raise UserError(f"{folder} already holds something else. Name a new folder: ew demo DIR")

    site.ingest()
    for kind in KINDS:
        site.train(kind, today)
    site.run(today - timedelta(NIGHTS - 1), until=today)
    print("\nNext term's weakest forecasts (simulated students)")
    write_table(site.stream(LOWEST_FORECASTS), sys.stdout)
    lists = site.worklist(ADVISER, today)
    print(f"\n{lists}\n\nThese students are simulated.")
    student = lists.rows["student_id"][0]
    print(f"Open the adviser's report, {site.report(as_of=today, adviser=ADVISER).file},")
    print(f"or the whole term's, {site.report().file}")
    print(f"\nNext, log a call and see tomorrow's list:\n  cd {shlex.quote(str(folder))}\n  ew explain {student}")
    print(f"  echo '{student},{today},call,' >> {OUTREACH}")
    print(f"  ew run --as-of {tomorrow}\n  ew worklist --adviser {ADVISER}")
