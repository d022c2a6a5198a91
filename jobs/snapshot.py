"""Takes term snapshots. Takes the options of `ew snapshot`."""

import sys

from ewmodels.cli.main import main

sys.exit(main(["snapshot", *sys.argv[1:]]))
