"""Finds a Java that Spark can run on."""

import os
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ewmodels.errors import UserError

VERSION = 25
ON_A_CLUSTER = (VERSION, 21, 17)
"""A driver should run the same Java as its cluster, and these are the versions on which Spark 4.1 runs."""
USUAL_PLACES = ((sys.prefix, "lib/jvm"), ("/usr/lib/jvm", "*"), ("/opt/homebrew/opt", "openjdk*"))
FIX = f"Install it (`micromamba install -c conda-forge openjdk={VERSION}`, or from adoptium.net) or set JAVA_HOME."


class Java(NamedTuple):
    home: Path
    version: int


@cache
def find_java(for_cluster: bool = False) -> Java:
    """Find the first Java of a usable version among `$JAVA_HOME`, the `java` on the path, and the usual places."""
    on_path = shutil.which("java")
    programs = [
        *([Path(os.environ["JAVA_HOME"], "bin/java")] if os.environ.get("JAVA_HOME") else []),
        *([Path(on_path)] if on_path else []),
        *(program for folder, pattern in USUAL_PLACES for program in sorted(Path(folder).glob(f"{pattern}/bin/java"))),
    ]
    unsuitable = []
    for program in filter(Path.is_file, programs):
        report = subprocess.run([program, "-XshowSettings:properties", "-version"], capture_output=True, text=True)
        found = dict(re.findall(r"(java\.home|java\.specification\.version) = (.+)", report.stderr))
        version = found.get("java.specification.version", "unknown")
        if version in map(str, ON_A_CLUSTER if for_cluster else [VERSION]):
            return Java(Path(found["java.home"]), int(version))
        unsuitable.append(f"{program} is version {version}")
    raise UserError(f"ewmodels needs Java {VERSION}, and {unsuitable[0] if unsuitable else 'none was found'}. {FIX}")
