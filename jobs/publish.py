"""Brings the derived tables up to date. Takes the options of `ew publish`."""

import sys

from ewmodels.cli.main import main

sys.exit(main(["publish", *sys.argv[1:]]))
