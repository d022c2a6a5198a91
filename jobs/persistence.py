"""Scores each student's chance of leaving. Takes the options of `ew score`."""

import sys

from ewmodels.cli.main import main

sys.exit(main(["score", "--only=persistence", *sys.argv[1:]]))
