"""A night at the paper's scale, on simulated data, beside straightforward PySpark. Each run delivers one more day.

python -m benchmarks.night [DIR]
"""

import argparse
import json
import sys
from pathlib import Path

from benchmarks import university
from benchmarks.commands import ew, measured
from ewmodels.simulator import TIMEZONE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("benchmarks/out"))
    parser.add_argument("--day", type=int, default=university.DAY, help="of the term; a later one for each further run")
    args = parser.parse_args()
    folder = args.folder.resolve()
    site = folder / "university"
    if not (site / "warehouse").exists():
        eve = university.deliver(site, args.day - 1)
        print(f"First ingest: {ew(site, 'ingest')}")
        university.give_a_model(site)
        ew(site, "run", "--as-of", eve)
    as_of = university.deliver(site, args.day)

    night = ew(site, "run", "--as-of", as_of)
    plain_night = measured(
        sys.executable, "-m", "benchmarks.straightforward", site / "exports", folder, as_of, TIMEZONE
    )
    for part in ("product", "floors"):
        measured(sys.executable, "-m", "benchmarks.stages", part, site, as_of, folder / f"{part}.json")
    plain, own, floors = (
        json.loads((folder / f"{name}.json").read_text()) for name in ("seconds", "product", "floors")
    )

    print("| Work | Straightforward | ewmodels | Ratio |\n| --- | ---: | ---: | ---: |")
    for work, theirs, ours in (
        ("A whole night; ewmodels with reasons", plain_night.seconds, night.seconds),
        ("Bucket every view, the transform alone", floors["bucket"], own["bucket"]),
        ("Build sequences and score; ewmodels with reasons", plain["score"], own["score"]),
        ("Validate every window", plain["validate"], own["validate"]),
        ("Reasons for 100,000 rows, scaled up from a sample", own["shap"] * 1e5, own["reasons"] * 1e5),
    ):
        print(f"| {work} | {theirs:,.1f} s | {ours:,.1f} s | {theirs / ours:.1f}x |")
    print(f"| Memory of the night | {plain_night.gigabytes:.1f} GB | {night.gigabytes:.1f} GB | |")
    print(
        f"Floors: a bare Spark scan {floors['scan']:.1f} s; DuckDB, in UTC and counting only, {floors['duckdb']:.1f} s."
    )


if __name__ == "__main__":
    main()
