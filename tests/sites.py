"""A site that tests drive through the `ew` command, in the test's own process."""

import contextlib
import io
import json
import textwrap
from dataclasses import dataclass

from ewmodels.cli.main import main
from ewmodels.settings.site import load


@dataclass
class Outcome:
    code: int
    out: str
    err: str


class Site:
    def __init__(self, folder):
        self.folder = folder
        self.exports = folder / "exports"
        self.exports.mkdir(parents=True, exist_ok=True)

    @property
    def settings(self):
        return load(self.folder)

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
