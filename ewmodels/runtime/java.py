"""Finds a Java that Spark can run on."""

import os
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from ewmodels.errors import UserError

SUPPORTED = (17, 21)
FIX = "Install it (`apt-get install openjdk-17-jre-headless`, `brew install openjdk@17`) or set JAVA_HOME."


@cache
def java_home() -> Path:
    """`$JAVA_HOME`, the `java` on the path, or one in a usual place: the first of a supported version."""
    on_path = shutil.which("java")
    programs = [
        *([Path(os.environ["JAVA_HOME"], "bin/java")] if os.environ.get("JAVA_HOME") else []),
        *([Path(on_path)] if on_path else []),
        *Path(sys.prefix).glob("lib/jvm/bin/java"),
        *sorted(Path("/usr/lib/jvm").glob("*/bin/java")),
        *sorted(Path("/opt/homebrew/opt").glob("openjdk*/bin/java")),
    ]
    unsuitable = []
    for program in filter(Path.is_file, programs):
        report = subprocess.run([program, "-XshowSettings:properties", "-version"], capture_output=True, text=True)
        found = dict(re.findall(r"(java\.home|java\.specification\.version) = (.+)", report.stderr))
        version = found.get("java.specification.version", "unknown")
        if version in map(str, SUPPORTED):
            return Path(found["java.home"])
        unsuitable.append(f"{program} is version {version}")
    raise UserError(f"Spark needs Java 17 or 21, and {unsuitable[0] if unsuitable else 'none was found'}. {FIX}")
