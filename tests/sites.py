"""A site that tests drive through the `ew` command, in the test's own process."""

import contextlib
import io
import json
import shutil
import textwrap
from dataclasses import dataclass

from ewmodels.cli.main import main
from ewmodels.settings.site import load

SHARED = {}


@dataclass
class Outcome:
    code: int
    out: str
    err: str


class SiteFolder:
    def __init__(self, folder):
        self.folder = folder
        self.exports = folder / "exports"
        self.exports.mkdir(parents=True, exist_ok=True)

    @property
    def settings(self):
        return load(self.folder)

    @property
    def warehouse_folder(self):
        return self.settings.warehouse.path

    def copy_to(self, folder):
        """Return a copy that a test may change, with exports of its own."""
        shutil.copytree(self.folder, folder, dirs_exist_ok=True)
        settings = folder / "ew.toml"
        settings.write_text(settings.read_text().replace(str(self.folder), str(folder)))
        copy = type(self)(folder)
        copy.ew("relocate")
        return copy

    def shared(self):
        """Declare that several tests use this site. A test that then changes it fails."""
        SHARED[self] = self.state()
        return self

    def state(self):
        """Return the size and time of every file. Reports are left out, since no test reads another's."""
        files = (file for file in self.folder.rglob("*") if file.is_file() and file.parent.name != "reports")
        return {file: (file.stat().st_size, file.stat().st_mtime_ns) for file in files}

    def write(self, name, text):
        file = self.exports / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text).lstrip("\n"))

    def init(self, *settings, sources=None):
        """`settings` are KEY=VALUE and `sources` KIND=PATH; the default source is `exports`, as tables."""
        options = [f"--source={source}" for source in sources or [f"tables={self.exports}"]]
        self.ew("init", self.folder, *options, *(f"--set={setting}" for setting in settings))
        return self

    def attempt(self, *arguments):
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            code = main(["--config", str(self.folder), *map(str, arguments)])
        return Outcome(code, out.getvalue(), err.getvalue())

    def ew(self, *arguments):
        outcome = self.attempt(*arguments)
        assert outcome.code == 0, outcome.err
        return outcome

    def sql(self, query):
        """Rows as dicts, with dates as ISO text."""
        return json.loads(self.ew("sql", query, "--format", "json").out)

    def value(self, query):
        ((value,),) = [row.values() for row in self.sql(query)]
        return value
