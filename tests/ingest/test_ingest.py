"""Night by night equals a rebuild, and bad input changes nothing."""

import gzip
import shutil

import pytest

from ewmodels.academic.tables import EVENTS
from ewmodels.ingest.tables import SOURCE_FILES
from ewmodels.runtime import session
from ewmodels.runtime.frames import materialize
from ewmodels.warehouse.access import open_warehouse
from tests.ingest.warehouses import contents, data_files, miscounted_files
from tests.sites import SiteFolder

pytestmark = pytest.mark.slow

HEADER = "student_id,course_id,occurred_at,event_id\n"
TABLES = ("enrollments", "events", "activity_windows", "event_coverage", "quarantine")


def clicks(*rows):
    """Each row is `student day-of-September time [id]`."""
    cells = (f"{row} ".split(" ") for row in rows)
    return HEADER + "".join(
        f"{student},c,2025-09-{day} {time},{event_id}\n" for student, day, time, event_id, *_ in cells
    )


def roster(site):
    site.write("terms.csv", "term_id,start_date,end_date\nt,2025-09-01,2025-12-01\n")
    site.write("courses.csv", "course_id,term_id,course_code\nc,t,C\n")
    site.write("enrollments/2025-09-01.csv", "student_id,course_id,dropped_at\na,c,\nb,c,\n")


def views(site):
    rows = site.sql(
        "select student_id || ' ' || day(day) as who, sum(page_views) as n from activity_windows group by 1"
    )
    return {row["who"]: row["n"] for row in rows}


@pytest.fixture(scope="module")
def nights(spark, tmp_path_factory):
    """Three nights of untidy deliveries."""
    site = SiteFolder(tmp_path_factory.mktemp("nights"))
    roster(site)
    site.write("events/01.csv", clicks("a 01 10:00", "a 01 10:00", "late 01 23:59"))
    site.write("events/02.csv", clicks("a 02 10:00", "b 02 11:00"))
    site.write("events/03.csv", clicks("a 03 09:00 e1", "a 03 09:01 e2"))
    site.write("events/04.csv", clicks(*["b 04 09:00"] * 19, "b 31 09:00"))
    site.init("timezone=America/Chicago")
    first = site.ew("ingest")

    site.write("events/01-late.csv", clicks("a 01 10:00"))
    site.write("events/02-again.csv", clicks("a 02 10:00", "b 02 11:00"))
    site.write("events/00-overlap.csv", clicks("a 03 09:01 e2", "a 03 09:02 e3"))
    site.write("enrollments/2025-09-03.csv", "student_id,course_id,dropped_at\nlate,c,\nb,c,2025-09-03\n")
    site.write("enrollments/2025-09-02.csv", "student_id,course_id,dropped_at\nb,c,\na,c,2025-09-02\n")
    before = data_files(site)
    second = site.ew("ingest")
    written, after_second = data_files(site) - before, views(site)

    site.write("events/02.csv", clicks("b 02 15:00"))
    site.write("events/03.csv", clicks("a 03 09:00 e1"))
    site.write("enrollments/2025-09-02.csv", "student_id,course_id,dropped_at\nb,c,\n")
    site.ew("ingest")
    return site.shared(), first, second, written, after_second


@pytest.fixture
def own_copy(nights, tmp_path):
    return nights[0].copy_to(tmp_path / "copy")


def test_repeats_late_events_a_second_delivery_and_overlapping_ids_each_count_rightly(nights):
    *_, after_second = nights
    assert after_second == {"a 1": 3, "late 1": 1, "a 2": 1, "b 2": 1, "a 3": 3, "b 4": 19}


def test_only_new_files_are_read_and_only_their_days_rewritten(nights):
    _, _, second, written, _ = nights
    assert second.out.startswith("Loaded 3 enrollments, 2 events. Duplicates: 3; rows left out by a rule: 1;")
    assert {path.parent.name for path in written if "activity_windows" in path.parts} == {
        "day=2025-09-01",
        "day=2025-09-03",
    }


def test_a_corrected_file_replaces_its_rows_and_uncovers_those_it_stood_in_for(nights):
    site = nights[0]
    assert views(site) == {"a 1": 3, "late 1": 1, "a 2": 1, "b 2": 2, "a 3": 3, "b 4": 19}
    assert site.sql("select student_id from enrollments where dropped_at is not null") == [{"student_id": "b"}]


def test_each_files_counts_follow_what_later_files_do_to_its_rows(nights):
    assert miscounted_files(nights[0]) == []


def test_a_bad_row_is_set_aside_and_counted(nights):
    site, first, *_ = nights
    assert "Set 1 aside" in first.out
    assert site.sql("select source_file, student_id, problem from quarantine") == [
        {"source_file": "tables/events/04.csv", "student_id": "b", "problem": "`occurred_at` is not a date and time"}
    ]


def test_night_by_night_equals_a_rebuild(nights, tmp_path):
    rebuilt = SiteFolder(tmp_path).init("timezone=America/Chicago", sources=[f"tables={nights[0].exports}"])
    rebuilt.ew("ingest")
    assert contents(rebuilt, *TABLES) == contents(nights[0], *TABLES)


def test_a_file_that_is_touched_or_gone_changes_nothing(own_copy, tmp_path):
    site = own_copy
    before = contents(site, *TABLES)
    (site.exports / "terms.csv").touch()
    shutil.move(site.exports / "events/01.csv", tmp_path)
    assert site.ew("ingest").out == "Loaded nothing new.\n"
    assert contents(site, *TABLES) == before


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("events/05.csv.gz", gzip.compress(clicks("a 05 10:00").encode())[:-9], "05.csv.gz is not a whole gzip file"),
        ("events/05.csv", clicks("a 05 10:00", "a 05 noon"), "events/05.csv: 1 of 2 rows cannot be used"),
        ("events/05.csv", f"{HEADER}a,c,05/09/2025,\n", "set `sources.tables.date_order`"),
        ("events/05.csv", clicks("b 02 11:00", "a 02 10:00"), 'Set `ingest.overlap` to "merge"'),
        ("events/04.csv", "", "events/04.csv is now empty"),
        ("courses.csv", "course_id,term_id,course_code\n" + "c,t,C\n" * 50_000 + 'd,t,"D\ne,t,E\n', "a quote opens"),
    ],
    ids=[
        "cut short",
        "too many bad rows",
        "ambiguous date",
        "overlap",
        "emptied file",
        "open quote",
    ],
)
def test_bad_input_stops_the_run_with_one_message_and_changes_nothing(own_copy, name, content, message):
    site, path = own_copy, own_copy.exports / name
    before = data_files(site)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    outcome = site.attempt("ingest")
    assert (outcome.code, outcome.err.count("Error")) == (2, 1)
    assert message in outcome.err
    assert data_files(site) == before


@pytest.mark.parametrize(
    ("name", "content", "counts"),
    [
        ("courses.csv", "course_id,term_id,course_code\n", "`courses` from 1 rows to 0 in term t"),
        ("terms.csv", "term_id,start_date,end_date\nu,2026-01-12,2026-05-01\n", "`terms` from 1 rows to 0 in term t"),
        ("events/04.csv", clicks("b 05 09:00"), "`events` from 19 rows to 0 on 2025-09-04"),
        ("events/04.csv", clicks(*["b 04 09:00"] * 12), "`events` from 19 rows to 12 on 2025-09-04"),
    ],
    ids=["emptied table", "later term", "later days", "cut at the end of a line"],
)
def test_a_delivery_that_would_remove_many_rows_stops_with_the_counts(own_copy, name, content, counts):
    before = data_files(own_copy)
    own_copy.write(name, content)
    outcome = own_copy.attempt("ingest")
    assert outcome.code == 3
    assert counts in outcome.err and "`ew ingest --accept-shrink`" in outcome.err
    assert data_files(own_copy) == before


def test_a_log_of_recent_days_takes_back_no_event_and_stops_nothing(site):
    site.write("events.csv", clicks("a 01 09:00", "a 02 08:00", "a 02 09:00"))
    site.init("timezone=UTC").ew("ingest")
    for later in (["a 03 09:00"], ["a 03 09:00", "a 03 10:00"]):
        site.write("events.csv", clicks("a 02 09:00", "a 02 10:00", "a 02 11:00", *later))
        site.ew("ingest")
        assert views(site) == {"a 1": 1, "a 2": 4, "a 3": len(later)}


def test_a_log_of_one_day_keeps_the_last_once_it_is_called_rolling_and_loses_it_once_that_is_accepted(
    site, tmp_path_factory
):
    site.write("events.csv", clicks("a 01 09:00"))
    site.init("timezone=UTC").ew("ingest")
    site.write("events.csv", clicks("a 02 09:00"))
    rolling = site.copy_to(tmp_path_factory.mktemp("rolling"))
    rolling.settings.file.write_text(rolling.settings.file.read_text().replace("# rolling = false", "rolling = true"))
    rolling.ew("ingest")
    assert views(rolling) == {"a 1": 1, "a 2": 1}
    assert "This removes 1 stored row(s) from `events`." in site.ew("ingest", "--accept-shrink").out
    assert views(site) == {"a 2": 1}


def test_merging_counts_a_repeated_click_as_often_as_the_fullest_export_has_it(site):
    site.write("events/to-noon.csv", clicks("a 01 09:00", "a 01 10:00", "a 01 10:00", "a 01 11:00"))
    site.write("events/from-ten.csv", clicks("a 01 10:00", "a 01 10:00", "a 01 11:00", "a 01 13:00"))
    site.init("timezone=UTC", "ingest.overlap=merge").ew("ingest")
    assert views(site) == {"a 1": 5}


def test_a_roster_saved_over_last_terms_is_refused_and_under_a_new_name_keeps_both(site):
    site.write("terms.csv", "term_id,start_date,end_date\nold,2025-01-01,2025-05-01\nt,2025-09-01,2025-12-01\n")
    site.write("courses.csv", "course_id,term_id,course_code\nc0,old,C\nc,t,C\n")
    site.write("enrollments.csv", "student_id,course_id\na,c0\n")
    site.init("timezone=UTC").ew("ingest")
    site.write("enrollments.csv", "student_id,course_id\na,c\n")
    assert "`enrollments` from 1 rows to 0 in term old" in site.attempt("ingest").err
    (site.exports / "enrollments.csv").rename(site.exports / "enrollments_2025-09-01.csv")
    site.ew("ingest")
    assert site.value("select count(*) from enrollments") == 2


def test_a_new_site_with_a_table_missing_is_left_without_a_warehouse(site):
    roster(site)
    (site.exports / "courses.csv").unlink()
    outcome = site.init().attempt("ingest")
    assert outcome.code == 2
    assert "has the table courses" in outcome.err
    assert not list(site.folder.rglob("*.metadata.json"))


def test_check_lists_every_fault_and_writes_nothing(site):
    roster(site)
    site.write("events.csv", "student,course_id,occurred_at\n")
    site.write("grades.csv", "student_id,term_id,course_code,grade,posted_at\na,t,C,A,01/02/2025\n")
    site.write("marks.csv", "student_id\n")
    before = set(site.init("timezone=UTC").folder.rglob("*"))
    outcome = site.attempt("check")
    assert outcome.code == 2
    for finding in ("has no column `student_id`", "`sources.tables.date_order`", "are not read: marks.csv"):
        assert finding in outcome.out
    assert set(site.folder.rglob("*")) == before


def test_check_sees_that_a_spreadsheet_took_the_leading_zeros(site):
    roster(site)
    site.write("enrollments/2025-09-01.csv", "student_id,course_id\n00417,c\n90418,c\n")
    site.write("events.csv", clicks("417 01 10:00", "90418 01 10:00"))
    out = site.init("timezone=UTC").ew("check").out
    assert "Events of an enrolled student: only 1 of 2. 1 more differ only in leading zeros" in out
    assert "417" not in out.replace(str(site.folder), "")


def test_ingest_names_each_file_that_it_does_not_read_and_the_shape_of_a_value_that_it_cannot(site):
    roster(site)
    site.write("students.xls", "<html>")
    site.write("marks.csv", "student_id\n")
    site.write("events.csv", f"{HEADER}a,c,Week 36 day 5,\n")
    err = site.init("timezone=UTC").attempt("ingest").err
    assert "are not read: students.xls. The format is not" in err and "are not read: marks.csv" in err
    assert "`occurred_at` looks like AAAA 99 AAA 9" in err and "Week" not in err


def test_a_mended_reader_reads_every_file_again_once(own_copy):
    before = contents(own_copy, *TABLES)
    warehouse = open_warehouse(session.start(own_copy.settings), own_copy.settings)
    warehouse.overwrite(SOURCE_FILES, materialize(warehouse.read(SOURCE_FILES).drop("reader_version")))
    warehouse.overwrite(EVENTS, warehouse.rows(EVENTS, []))
    own_copy.ew("ingest")
    assert contents(own_copy, *TABLES) == before
    assert own_copy.ew("ingest").out == "Loaded nothing new.\n"


def test_a_corrected_date_order_leaves_nothing_of_the_wrong_reading(site):
    roster(site)
    site.write("assignments.csv", "assignment_id,course_id\nw,c\n")
    site.write("submissions.csv", "student_id,assignment_id,submitted_at,score\na,w,03/09/2025,7\n")
    site.init("timezone=UTC", "sources.tables.date_order=month-first").ew("ingest")
    site.settings.file.write_text(site.settings.file.read_text().replace('= "month-first"', '= "day-first"'))
    site.ew("ingest")
    query = "select submitted_at::date as day, first_score from submissions"
    assert site.sql(query) == [{"day": "2025-09-03", "first_score": None}]
