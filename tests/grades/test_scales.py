"""Named scales, and whether a site's grades fit the scale in use. Nothing here needs Spark."""

import tomllib
from pathlib import Path

import pytest

from ewmodels.academic.grade_counts import GradeCount
from ewmodels.academic.scale_faults import scale_faults
from ewmodels.errors import UserError
from ewmodels.ingest.check.grades import grade_lines
from ewmodels.settings.grades import GradeSettings
from ewmodels.settings.named_scales import NAMED_SCALES
from ewmodels.settings.site import parse
from ewmodels.settings.template import render

GERMAN = {1.0: 2, 1.3: 2, 1.7: 3, 2.0: 3, 2.3: 3, 2.7: 3, 3.0: 3, 3.3: 2, 3.7: 2, 4.0: 3, 5.0: 6}
AUSTRALIAN = {"HD": 2, "D": 3, "CR": 6, "P": 3, "F": 2}
AMERICAN = {"A": 30, "A-": 10, "B": 30, "C": 15, "D": 5, "F": 5, "CR": 10, "P": 5, "W": 3}


def counted(grades, scale):
    """The counts that `count_grades` gives for these grades."""
    letters, codes, counts = scale.known_letters(), scale.known_codes(), []
    for grade, rows in grades.items():
        text, number = (grade, letters.get(grade)) if isinstance(grade, str) else (None, grade)
        meaning = codes.get(text)
        if number is not None and scale.min <= number <= scale.max:
            meaning = "pass" if (number - scale.pass_mark) * scale.span >= 0 else "fail"
        counts.append(GradeCount(text, number, meaning, rows, "grades.csv"))
    return counts


def faults(grades, zone="UTC", **settings):
    scale = GradeSettings(**settings)
    return scale_faults(counted(grades, scale), scale, zone)


def test_a_key_of_the_sites_own_overrides_the_named_scale():
    scale = GradeSettings(scale="Australia", pass_mark=5, letters={"C": 4.5}, codes={"P": "pass"})
    assert (scale.max, scale.pass_mark) == (7, 5)
    assert [scale.known_letters().get(text) for text in ("HD", "C", "P")] == [7, 4.5, None]
    assert [scale.known_codes().get(text) for text in ("P", "CR", "W")] == ["pass", None, "withdrawn"]


def test_a_named_scales_letters_lose_their_numbers_on_another_range():
    scale = GradeSettings(scale="australia", max=100, pass_mark=50)
    assert not {"HD", "D", "CR"} & {*scale.known_letters(), *scale.known_codes()}


def test_f_fails_on_percentages_with_a_low_pass_mark():
    assert GradeSettings(max=100, pass_mark=40).known_letters()["F"] < 40


def test_a_misspelt_scale_is_refused_with_the_nearest_name():
    with pytest.raises(UserError, match=r'grades\.scale.*write "germany"'):
        parse({"grades": {"scale": "german"}}, Path("ew.toml"))


def test_the_manual_gives_each_named_scales_range_and_pass_mark():
    manual = (Path(__file__).parents[2] / "docs/grades.md").read_text()
    for name in NAMED_SCALES:
        scale = GradeSettings.named(name)
        assert f"| `{name}` | {scale.worst:g} to {scale.worst + scale.span:g} | {scale.pass_mark:g} |" in manual


@pytest.mark.parametrize(
    ("values", "pass_mark"),
    [
        ({}, 70),
        ({"grades": {"max": 100, "pass_mark": 40}}, 40),
        ({"grades": {"max": 100, "pass_mark": 40}, "risk": {"pass_mark": 70}}, 70),
        ({"grades": {"scale": "italy"}}, 60),
        ({"grades": {"scale": "brazil", "pass_mark": 6}}, 60),
        ({"grades": {"scale": "australia"}}, 50),
        ({"grades": {"scale": "denmark"}}, 70),
    ],
)
def test_the_pass_mark_of_course_totals_follows_the_scale(values, pass_mark):
    assert parse(values, Path("ew.toml")).risk.pass_mark == pass_mark


def test_a_new_settings_file_shows_the_named_scales_defaults_and_sets_only_the_name():
    text = render({"grades": {"scale": "uk"}})
    assert "# max = 100.0" in text
    assert text.count("# pass_mark = 40.0") == 2
    assert tomllib.loads(text)["grades"] == {"scale": "uk"}


@pytest.mark.parametrize(
    ("grades", "zone", "name"),
    [
        (GERMAN, "UTC", "germany"),
        ({grade: rows for grade, rows in GERMAN.items() if grade < 5}, "Europe/Berlin", "germany"),
        ({1: 5, 2: 9, 3: 8, 4: 5, 5: 4}, "Europe/Vienna", "austria"),
        ({0: 2, 1: 5, 2: 9, 3: 8, 4: 5, 5: 4}, "UTC", "finland"),
        ({1.0: 2, 1.25: 4, 1.75: 6, 2.5: 9, 3.0: 5, 5.0: 3}, "UTC", "philippines"),
        ({-3: 1, 0: 2, 2: 3, 4: 5, 7: 9, 10: 7, 12: 3}, "UTC", "denmark"),
        ({18: 3, 24: 9, 28: 7, 30: 5, "30L": 2}, "UTC", "italy"),
        (AUSTRALIAN, "UTC", "australia"),
        ({"D": 3, "CR": 6, "P": 3, "F": 2}, "UTC", "australia"),
        ({"O": 3, "A+": 5, "A": 8, "B+": 6, "B": 4, "P": 2, "F": 2}, "UTC", "india"),
        ({"A+": 3, "A-": 5, "B": 8, "C-": 6, "D": 4}, "Pacific/Auckland", "new-zealand"),
        ({"VG": 10, "G": 40, "U": 20}, "UTC", "sweden"),
        ({"A": 3, "B": 5, "C": 8, "D": 6, "E": 4, "F": 2}, "Europe/Oslo", "norway"),
    ],
)
def test_another_countrys_grades_are_refused_with_a_scale_that_then_reads_them(grades, zone, name):
    assert f'grades.scale = "{name}"' in str(faults(grades, zone))
    assert faults(grades, zone, scale=name).sentences == []


def test_giving_the_one_unknown_letter_a_number_does_not_make_the_rest_american():
    found = faults(AUSTRALIAN, letters={"HD": 4})
    assert found.many_misread
    for part in ("not US letters", "CR as transfer", "D as 1", "remove grades.letters"):
        assert part in str(found)
    assert faults(AUSTRALIAN, letters={"HD": 4, "D": 3, "CR": 2, "P": 1}).sentences == []


@pytest.mark.parametrize(
    ("grades", "zone", "settings"),
    [
        (AMERICAN, "America/Chicago", {}),
        (AMERICAN, "Europe/Berlin", {}),
        (AMERICAN, "Pacific/Auckland", {"scale": "us"}),
        (AMERICAN | {"E": 9}, "UTC", {"letters": {"E": 0}}),
        ({"P": 90, "F": 25}, "UTC", {}),
        ({7.5: 50, 3.0: 20, "CR": 1, "W": 9}, "America/Fortaleza", {"max": 10, "pass_mark": 5}),
        ({"F": 9, "D": 2, "B": 3}, "UTC", {}),
    ],
)
def test_grades_that_fit_their_scale_are_not_refused(grades, zone, settings):
    assert faults(grades, zone, **settings).sentences == []


def test_a_lone_a_among_numbers_is_named_but_a_few_do_not_stop_the_night():
    found = faults({4.0: 50, 3.0: 40, 0.0: 9, "A": 2})
    assert ("A as 4" in str(found), found.many_misread) == (True, False)


def test_a_scale_under_which_most_fail_stops_until_it_is_confirmed():
    found = faults(GERMAN, max=5, pass_mark=4)
    assert found.many_misread
    for part in ("23 of 32", "grades.lower_is_better", "grades.most_grades_fail"):
        assert part in str(found)
    assert faults(GERMAN, max=5, pass_mark=4, most_grades_fail=True).sentences == []


def test_the_check_lists_grades_from_best_to_worst_and_then_codes():
    scale = GradeSettings(scale="germany")
    assert grade_lines(counted({"W": 1, 5.0: 2, "XY": 3, 1.3: 4}, scale), scale) == [
        ("1.3", None, "pass", 4),
        ("5", None, "fail", 2),
        ("W", None, "withdrawn", 1),
        ("XY", None, "unknown", 3),
    ]


def test_many_numbers_are_grouped_and_no_group_spans_the_pass_mark():
    scale = GradeSettings(max=100, pass_mark=45)
    lines = grade_lines(counted(dict.fromkeys(range(101), 1), scale), scale)
    assert len(lines) == 11
    assert lines[5:7] == [("45 to 49", None, "pass", 5), ("40 to 44", None, "fail", 5)]


@pytest.mark.parametrize("ids", [[700123, 700124], ["S700123"], [f"KSMITH{a}{b}" for a in "ABCDE" for b in "ABCDE"]])
def test_what_could_be_a_student_id_is_counted_and_never_quoted(ids):
    scale, grades = GradeSettings(), {"A": 5} | dict.fromkeys(ids, 1)
    lines = grade_lines(counted(grades, scale), scale)
    assert lines == [("A", 4, "pass", 5), ("(others, not quoted)", None, "unknown", len(ids))]
    assert f"{len(ids)} grade row" in str(faults(grades))
    assert str(ids[0]) not in str(faults(grades))
