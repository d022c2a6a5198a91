"""Times `ew train grades` and `ew forecast` on simulated universities of 2,000 courses and 10 terms. Linux only.

python -m benchmarks.grades_scale DIR [STUDENTS ...]
"""

import argparse
import dataclasses
from pathlib import Path

from benchmarks.measure import ew
from ewmodels.simulator import PASS_MARK, TRANSCRIPTS, simulate, write_tables


def measure(folder: Path, students: int) -> list[float]:
    site = folder / str(students)
    college = simulate(dataclasses.replace(TRANSCRIPTS, students=students), seed=0)
    as_of, term = college.coming.start, college.coming.term_id
    if not (site / "ew.toml").exists():
        write_tables(college, site / "exports", only=("terms", "grades"))
        scale = ["--set=grades.max=100", f"--set=grades.pass_mark={PASS_MARK}", "--set=simulated=true"]
        ew(site, "init", site, f"--source=tables={site / 'exports'}", *scale)
        ew(site, "ingest")
    del college
    return [*ew(site, "train", "grades", "--as-of", as_of), *ew(site, "forecast", "--term", term, "--as-of", as_of)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("students", type=int, nargs="*", default=[25_000, 50_000, 100_000])
    args = parser.parse_args()
    rows = {students: measure(args.folder.resolve(), students) for students in args.students}
    fewest = min(rows)
    print("| Students | Train | Memory | Forecast | Memory | Students, training and forecast against the first row |")
    print("| ---: | ---: | ---: | ---: | ---: | --- |")
    for students, (training, trained_in, forecast, forecast_in) in sorted(rows.items()):
        ratios = (students / fewest, training / rows[fewest][0], forecast / rows[fewest][2])
        print(
            f"| {students:,} | {training:.0f} s | {trained_in:.1f} GB | {forecast:.0f} s | {forecast_in:.1f} GB | "
            f"{', '.join(f'{ratio:.1f}x' for ratio in ratios)} |"
        )


if __name__ == "__main__":
    main()
