"""The public API, called as a notebook would call it."""

import inspect
import logging
import re
import subprocess
import sys
from datetime import date
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import ewmodels
from ewmodels.risk.inputs import FACTORS
from ewmodels.risk.shap_values import MEASURES
from tests.campus import FIRST_NIGHT, SECOND_NIGHT
from tests.college import ANN, BEN

slow = pytest.mark.slow
MANUAL = (Path(__file__).parents[1] / "docs/python.md").read_text()


def test_importing_it_and_asking_for_help_load_no_library():
    code = (
        "import sys; before = set(sys.modules);"
        "from ewmodels.cli.main import build_parser; build_parser().format_help();"
        "print(*{name.split('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert [name for name in loaded if not name.startswith("_sysconfigdata")] == ["ewmodels"]


def test_the_manual_lists_every_method_and_the_input_shown_for_each_factor():
    methods = [name for name in vars(ewmodels.Site) if not name.startswith("_")]
    assert [name for name in methods if f"{name}(" not in MANUAL] == []
    assert all(inspect.signature(getattr(ewmodels.Site, name)) for name in methods)
    assert all(f"| `{factor}` | `{name}` |" in MANUAL for factor, name in zip(FACTORS, MEASURES, strict=True))


@slow
def test_the_manuals_examples_run_and_only_their_own_lines_are_printed(spark, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    # The shared JVM is already running, and its settings must stay those of the other tests.
    monkeypatch.setattr(ewmodels.Site, "spark_conf", lambda site: {})
    names = {}
    for example in re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL):
        exec(example, names)
    plt.close("all")
    night, current = names["night"], names["current"]
    out, err = capfd.readouterr()
    assert out.splitlines()[0] == f"risk: {current['at_risk'].sum()} of {len(current)} at risk"
    assert (len(out.splitlines()), err) == (2, "")
    assert night.warnings == ["No source has events, so scores will rest on coursework alone."]
    assert (night.students, set(current["run_id"])) == (current["student_id"].nunique(), {night.run_id})
    explained = names["everyone"]
    risks = current.sort_values(["student_id", "course_id"])["risk"]
    np.testing.assert_allclose(explained.base_values + explained.values.sum(1), risks, atol=1e-6)


@slow
def test_a_callers_session_gives_the_same_night_and_keeps_its_settings_and_cache(campus, spark, tmp_path, caplog):
    campus.deliver_day(FIRST_NIGHT)
    usual = campus.copy_to(tmp_path / "usual")
    usual.ew("run", "--as-of", SECOND_NIGHT)

    own = spark.newSession()
    settings = {"spark.sql.session.timeZone": "Asia/Tokyo", "spark.sql.ansi.enabled": "false"}
    for key, value in settings.items():
        own.conf.set(key, value)
    cached, before = own.range(10).cache(), own.conf.getAll
    cached.count()
    with caplog.at_level(logging.INFO, "ewmodels"):
        night = ewmodels.Site.open(campus.folder, spark=own).run(pd.Timestamp(SECOND_NIGHT))

    assert (night.as_of, night.current_as_of, night.scored[0].rows) == (SECOND_NIGHT, SECOND_NIGHT, 30)
    assert set(night.summary.splitlines()) < set(caplog.messages)
    assert campus.contents() == usual.contents()
    assert own.conf.getAll == before
    assert cached.storageLevel.useMemory
    cached.unpersist()


@slow
def test_shap_values_are_the_stored_ones_of_the_night_and_student_asked_for(college):
    site = ewmodels.Site.open(college.folder)
    assert site.shap_values().shape == (4, len(FACTORS))
    found = site.shap_values("2025-10-05", student=ANN)
    assert list(found.instance_names) == [f"{ANN} in HIST-F", f"{ANN} in MATH-F"]
    assert found[:, "missing_work"].values == pytest.approx([0.1, 0.4])
    assert found.data[:, 0].tolist() == [0, 3]


@slow
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda site: site.shap_values(date(2025, 10, 6)), "The nearest night is 2025-10-05"),
        (lambda site: site.shap_values(student=BEN, course="ART-F"), "No such enrolment"),
        (lambda site: site.table("course_risks; drop table runs"), "There is no table named"),
        (lambda site: site.table("course_risks"), "Did you mean course_risk"),
        (lambda site: site.run("12/10/2025"), "write it as YYYY-MM-DD"),
        (lambda site: site.train("grade"), "Choose from: risk, grades"),
        (lambda site: site.export_snapshot("census", aggregate="student_id"), "cannot be aggregated by"),
    ],
)
def test_a_mistaken_argument_is_named_before_anything_is_written(college, call, message):
    with pytest.raises(ewmodels.UserError, match=message):
        call(ewmodels.Site.open(college.folder))
