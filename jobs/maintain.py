"""Applies retention and compacts the tables. Takes the options of `ew maintain`."""

import sys

from ewmodels.cli.main import main

sys.exit(main(["maintain", *sys.argv[1:]]))
