"""A night at the paper's scale, on simulated data, beside straightforward PySpark; then each stage alone."""

import json
import sys
from pathlib import Path

from benchmarks.measure import ew, module
from benchmarks.university import NIGHT, on_the_eve
from ewmodels.simulator import TIMEZONE


def main(folder: Path) -> None:
    site = on_the_eve(folder)
    night = ew(site, "run", "--as-of", NIGHT)
    plain_night = module("straightforward", site / "exports", folder, NIGHT, TIMEZONE)
    for part in ("product", "floors"):
        module("stages", part, site, NIGHT, folder / f"{part}.json")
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
        ("Train on 68,444 sequences", own["paper's loop"], own["train"]),
    ):
        print(f"| {work} | {theirs:,.1f} s | {ours:,.1f} s | {theirs / ours:.1f}x |")
    print(f"| Memory of the night | {plain_night.gigabytes:.1f} GB | {night.gigabytes:.1f} GB | |")
    print(f"Validation AUC, simulated: the paper's loop {own['paper auc']:.4f}; ewmodels {own['auc']:.4f}.")
    print(
        f"Floors: a bare Spark scan {floors['scan']:.1f} s; DuckDB, in UTC and counting only, {floors['duckdb']:.1f} s."
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
