import io

import pyarrow as pa
import pytest

from ewmodels.cli.messages import showing_messages
from ewmodels.cli.output import write_table
from ewmodels.progress import log, step, summary_log

ROWS = pa.table({"id": ["[red]a[/red] :smile:", "\x1b[2Jb"], "risk": [0.5, 0.25], "note": ["x" * 30, None]})


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def narrow_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setenv("TERM", "xterm")


def test_with_no_terminal_a_table_is_plain_lines_with_every_column():
    write_table(ROWS.to_reader(), out := io.StringIO())
    assert out.getvalue().splitlines()[2:] == [f"[red]a[/red] :smile:   0.5  {'x' * 30}", " [2Jb                 0.25"]


def test_on_a_terminal_text_stays_text_and_columns_that_do_not_fit_are_counted():
    write_table(ROWS.to_reader(), out := Terminal())
    assert "[red]a[/red] :smile:" in out.getvalue()
    assert "\x1b[2J" not in out.getvalue() and "xxx" not in out.getvalue()
    assert "(1 more columns" in out.getvalue()


def work():
    with showing_messages(), step("counting [bold]", parts=2) as counting:
        counting.advance()
        log.warning("100% odd")
        summary_log.info("Counted.")


def test_with_no_terminal_messages_are_plain_lines_and_only_the_summary_is_output(capsys):
    work()
    out, err = capsys.readouterr()
    assert out == "Counted.\n"
    assert err.splitlines()[0] == "Warning: 100% odd"
    assert err.splitlines()[1].endswith(" s  counting [bold]")


def test_on_a_terminal_a_running_step_has_a_bar(monkeypatch, capsys):
    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    work()
    assert "━" in terminal.getvalue() and "Warning: 100% odd" in terminal.getvalue()
    assert capsys.readouterr().out == "Counted.\n"
