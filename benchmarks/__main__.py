"""Runs the speed benchmarks on simulated data: all of them, which takes over an hour on 2 cores, or the named parts."""

import argparse
import subprocess
import sys
from pathlib import Path

PARTS = {
    "night": "night {}",
    "commands": "commands {}",
    "history": "growth {} history",
    "tenfold": "growth {} tenfold",
    "skew": "hard_sites {} skew",
    "canvas": "hard_sites {} canvas",
    "peers": "peers",
    "postgres": "postgres",
    "grades": "grades_scale {}/grades 25000 100000",
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("parts", nargs="*", default=list(PARTS), metavar="PART", help=", ".join(PARTS))
parser.add_argument("--folder", type=Path, default=Path("benchmarks/out"), help="keeps the data, about 5 GB")
args = parser.parse_args()
if unknown := set(args.parts) - PARTS.keys():
    parser.error(f"there is no part {', '.join(sorted(unknown))}; choose from {', '.join(PARTS)}")
for part in args.parts:
    name, *arguments = (word.format(args.folder.resolve()) for word in PARTS[part].split())
    print(f"\n## {part}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], check=True)
