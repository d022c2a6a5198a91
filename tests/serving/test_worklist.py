import csv

import openpyxl
import pytest

from ewmodels.serving.dictionary import dictionary
from tests.browser import opened
from tests.campus import FIRST_NIGHT, SECOND_NIGHT
from tests.college import FORMULA, MARKUP, october
from tests.serving.office import SETTINGS, ZOE, office, scores
from tests.stored_files import holding

pytestmark = pytest.mark.slow

LISTS = "select adviser_id, day(as_of), string_agg(student_id, ' ' order by position) from worklist group by all"


def lists(site, adviser):
    return {day: students for whose, day, students in site.pairs(LISTS) if whose == adviser}


def test_a_list_holds_through_the_week_and_a_contact_frees_a_place_only_for_the_next(advising):
    assert lists(advising, "kim") == {6: "a b c", 7: "b", 8: "b c", 13: "d b c", 20: "a d b"}
    assert advising.pairs("select why_now from worklist_current where student_id = 'a'") == [
        ("Worse since the contact on 6 Oct: risk rose from 80% to 95%. The last day to withdraw is in 9 days.",)
    ]


def test_a_list_is_never_padded_and_students_with_no_adviser_have_one(advising):
    assert lists(advising, ZOE) == {6: "007", 7: "007", 8: "007 late", 13: "late 007", 20: "late 007"}
    assert set(lists(advising, None).values()) == {"alone"}


def test_every_flagged_student_is_listed_contacted_or_waiting(advising):
    counts = "select day(as_of), students, flagged, listed, contacted, waiting from worklist_counts"
    assert advising.pairs(f"{counts} where adviser_id = 'kim' order by 1") == [
        (6, 6, 5, 3, 0, 2),
        (7, 6, 4, 1, 1, 2),
        (8, 6, 5, 2, 1, 2),
        (13, 6, 5, 3, 1, 1),
        (20, 6, 5, 3, 0, 2),
    ]


def test_an_instructor_gets_their_own_courses_facts_and_no_score(advising):
    found = advising.pairs("select instructor_id, course_id, count(*) from class_facts group by all order by all")
    assert found == [("pat", "MATH-F", 9), ("sam", "HIST-F", 1)]
    entry = dictionary().partition("### class_facts")[2].partition("###")[0]
    assert not any(word in entry for word in ("risk", "reason", "signal", "earlier", "load", "contribution"))


def test_nights_one_by_one_equal_a_backfill_and_a_replaced_night_keeps_its_draw(advising, tmp_path):
    site = office(tmp_path, nights=[6])
    site.publish()
    drawn = site.sql("from worklist_draws order by all")
    assert [(row["student_id"], row["listed"]) for row in drawn] == [(s, s in "abc") for s in "abcde"]
    site.put_night(october(7), scores(7))
    site.put_night(october(8), scores(8))
    site.publish()
    rows = "select * exclude (backfilled) from worklist where as_of <= '2025-10-08' order by all"
    assert site.sql(rows) == advising.sql(rows)

    site.put_night(october(6), [row for row in scores(6, "run-2") if row["student_id"] != "b"])
    site.configure(SETTINGS.replace("true", "false"))
    site.publish()
    assert lists(site, "kim") == {6: "a c d", 7: "b", 8: "b c"}
    assert site.sql("from worklist_draws order by all") == drawn
    assert site.value("select count(*) from class_facts") == 0


def test_files_keep_accents_and_text_and_only_their_owner_reads_them(advising, tmp_path):
    (mine := tmp_path / "worklist-mine.csv").write_text("kept")
    advising.ew("worklist", "--out", tmp_path)
    books = sorted(tmp_path.glob("*.xlsx"))
    assert [file.name[:13] for file in books] == ["worklist-Zoë-", "worklist-kim.", "worklist_no_a"]
    assert all(file.stat().st_mode & 0o077 == 0 for file in books)
    names, _, cells = openpyxl.load_workbook(books[0]).active.rows
    row = {name.value: cell for name, cell in zip(names, cells, strict=True)}
    texts = {"student_id": "007", "course_title": MARKUP, "last_contact_kind": FORMULA, "adviser_id": ZOE}
    assert {name: (row[name].value, row[name].data_type) for name in texts} == {n: (t, "s") for n, t in texts.items()}

    advising.ew("worklist", "--out", tmp_path, "--format", "csv")
    assert (list(tmp_path.glob("*.xlsx")), mine.read_text()) == ([], "kept")
    content = books[0].with_suffix(".csv").read_bytes()
    assert content.startswith(b"\xef\xbb\xbf")
    last = list(csv.DictReader(content.decode("utf-8-sig").splitlines()))[-1]
    assert (last["last_contact_kind"], last["last_contact_result"]) == (f"'{FORMULA}", "Café: left a voice-mail")


def test_the_command_the_report_and_explain_show_the_same_list(advising, tmp_path):
    told = " ".join(advising.ew("worklist", "--adviser", "kim").out.split())
    assert "Of 6 students, 5 flagged: 3 listed, 0 already contacted and 2 waiting. 1. a in Calculus, risk 95%" in told
    assert "Number 2 on the list of adviser kim." in advising.ew("explain", "d").out
    assert "Not on this week's list of adviser kim." in advising.ew("explain", "e").out
    advising.ew("report", "--adviser", "kim", "--out", tmp_path / "kim.html")
    with opened(tmp_path / "kim.html") as page:
        assert page.locator("#worklist tbody b").all_inner_texts() == ["a", "d", "b"]
        # Every flag is there, however old.
        assert page.locator("#new tbody td:first-child b").all_inner_texts() == ["a", "d", "b", "e", "c"]
    for option, message in (("--adviser=nobody", "no current student"), ("--as-of=2025-10-09", "is 2025-10-08")):
        outcome = advising.attempt("worklist", option)
        assert (outcome.code, message in outcome.err) == (2, True)


def test_a_call_in_a_spreadsheet_changes_tomorrows_list_and_its_files_until_it_is_erased(campus):
    listed = "select student_id from worklist_current order by position"
    reached, missed, *others = [row["student_id"] for row in campus.sql(listed)]
    campus.add_settings('worklist.folder = "lists"\nworklist.format = "csv"')
    day = f"{FIRST_NIGHT:%d.%m.%Y}"
    campus.write(
        "Outreach.csv",
        f"""
        Calls this term;;
        Student ID;Contacted At;Result
        {reached};{day} 23:30;
        {missed};{day};Left voicemail
        ;;
        12345;{day};
        {others[0]};some day;
        """,
    )
    campus.deliver_day(FIRST_NIGHT)
    assert "1 recent row(s) of `outreach` name no known student" in campus.ew("run", "--as-of", SECOND_NIGHT).err
    flagged = {row["student_id"] for row in campus.sql("from course_risk_current where at_risk")}
    staying = [student for student in (missed, *others) if student in flagged]
    assert {reached, missed} <= flagged
    assert [row["student_id"] for row in campus.sql(listed)][: len(staying)] == staying
    file = campus.folder / "lists/worklist_no_adviser.csv"
    assert (reached in file.read_text(), missed in file.read_text()) == (False, True)
    campus.ew("worklist", "--format", "csv")
    campus.ew("erase", missed, "--yes")
    assert (missed in file.read_text(), list(campus.folder.glob("worklists/*.csv"))) == (False, [])
    assert holding(campus.warehouse_folder, missed) == []
