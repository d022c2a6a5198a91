"""Files as people save them."""

import gzip
import json
from datetime import date, datetime

import openpyxl
import pandas as pd
import pytest

from ewmodels.errors import UserError
from ewmodels.ingest.reading.parsing import FATAL


def events(*times):
    return "student_id,course_id,occurred_at\n" + "".join(f's,c,"{time}"\n' for time in times)


def test_every_way_of_saving_a_table_gives_the_same_rows(read):
    records = [{"Student ID": "007", "assignment_id": "a", "score": 7.5}]
    files = {
        "plain.csv": "student_id,assignment_id,score\n007,a,7.5\n",
        "excel.csv": '\ufeff"student_id","assignment_id","score"\r\n"=""007""",a,7.5\r\n,,\r\n\r\n',
        "european.csv": "sep=;\nMarks, autumn;;\n\nSCORE; Student ID ;AssignmentId\n7,5; 007 ;a\n",
        "tabs.tsv.gz": gzip.compress(b"student_id\tassignment_id\tscore\tremark\n007\ta\t7.5\t\n"),
        "quoted.csv": 'student_id,remark,assignment_id,score\n007,"says ""C:\\"",\nthen stops",a,7.5',
        "lines [1] 50%+.jsonl": json.dumps(records[0]),
        "lines 10:30.jsonl": json.dumps(records[0]),
        "mixed.csv": 'student_id,assignment_id,"score"\r\n\n007,a,"7.5"\r\n,,\n',
        "mac.csv": "student_id,assignment_id,score\r007,a,7.5\r",
        "array.json": json.dumps(records, indent=1),
        "glued.json": "\n" + json.dumps(records[0], indent=1) + "[]",
        "CAPITALS.CSV.GZ": gzip.compress(b"student_id,assignment_id,score\n007,a,7.5\n"),
        "sqlcmd.csv": "student_id,assignment_id,score\r\n----,----,---\r\n007,a,7.5\r\n\r\n(1 rows affected)\r\n",
        "psql.txt": " student_id | assignment_id | score\n------------+-----+---\n 007 | a | 7.5\n(1 row)\n",
        "long cell.csv": 'student_id,assignment_id,score,essay\n007,a,7.5,"'
        + "A line of \ufffd text.\n" * 20_000
        + '"\n',
        "inch.csv": 'student_id,assignment_id,score,disk\n007,a,7.5,"7" wide\n',
        "typed.parquet": pd.DataFrame(records).to_parquet(),
    }
    rows = read({f"submissions/{name}": content for name, content in files.items()})
    assert sorted(rows.source_file) == sorted(f"tables/submissions/{name}" for name in files)
    assert rows[["student_id", "assignment_id", "score", "problem"]].values.tolist() == [["007", "a", 7.5, None]] * len(
        files
    )


def test_other_spellings_of_a_time_are_understood(read):
    # 14:07 on 5 March is in Central Standard Time, six hours behind UTC.
    spellings = [
        "2025-03-05 14:07",
        "2025-03-05T20:07:00.000Z",
        "2025-03-05 21:07:00+01",
        "2025/3/5 14:07:00",
        "05.03.2025 14:07",
        "5-Mar-25 2:07 pm",
        "Wednesday, March 5th, 2025 at 2:07 PM",
        "Wed, 05 Mar 2025 20:07:00 GMT",
        "20250305T200700Z",
        "1741205220",
        "1741205220000",
        "45721.588194444",
        "20250305140700",
        "05-MAR-25 02.07.00.000000 PM",
        "05-MAR-25 03.07.00.000000000 PM -05:00",
        "2025-03-05-14.07.00.000000",
        "05MAR2025:14:07:00",
        "2025 03 05 15 07 00 000 -0500",
        "2025-03-05 14:07:00 CST",
        "2025-03-05 15:07:00 EST",
    ]
    assert list(read({"events.csv": events(*spellings, "5 Mar 2025 12:07 am")}).occurred_at) == [
        *["2025-03-05 20:07:00"] * len(spellings),
        "2025-03-05 06:07:00",
    ]


def test_a_clock_change_loses_no_event(read):
    skipped, repeated = "2025-03-09 02:30", "2025-11-02 01:30"
    assert list(read({"events.csv": events(skipped, repeated)}).occurred_at) == [
        "2025-03-09 08:30:00",
        "2025-11-02 06:30:00",
    ]


def test_one_date_settles_the_order_of_its_file_and_otherwise_the_setting_must(read):
    files = {"events/settled.csv": events("03/04/2025", "25/04/2025"), "events/open.csv": events("03/04/2025")}
    rows = read(files).groupby("source_file").first()
    assert rows.occurred_at["tables/events/settled.csv"] == "2025-04-03 05:00:00"
    assert rows.problem["tables/events/open.csv"].startswith(FATAL)
    assert "`sources.tables.date_order`" in rows.problem["tables/events/open.csv"]
    rows = read(files, date_order="month-first").groupby("source_file").first()
    assert rows.occurred_at["tables/events/open.csv"] == "2025-03-04 06:00:00"


def test_a_deadline_with_no_time_is_the_end_of_that_day_and_a_far_one_is_none(read):
    rows = read({"assignments.csv": "assignment_id,course_id,due_at\na,c,2025-03-05\nb,c,9999-12-31\nd,c,N/A\n"})
    assert list(rows.due_at) == ["2025-03-06 05:59:59", None, None]
    assert list(rows.problem) == [None] * 3
    assert list(rows.placeholder) == [None, "due_at", "due_at"]


def test_a_word_or_a_number_that_stands_for_none_is_empty_and_costs_no_row(read):
    header = "student_id,course_id,dropped_at,final_score,outcome,course_code,credit_load\n"
    rows = read({"enrollments.csv": header + "a,c,0,-1,N/A,-,TBD\nb,c,00/00/0000,999,none,NULL,\nd,c,,-5,,,99\n"})
    assert list(rows.problem) == [None, None, "`final_score` is under 0 or over 200"]
    assert rows[["dropped_at", "final_score", "outcome", "course_code"]].isna().all(axis=None)
    assert rows.credit_load[2] == 99
    assert [len(names.split()) for names in rows.placeholder[:2]] == [5, 3]


def test_a_number_that_could_be_thousands_is_settled_by_its_file_or_refused(read):
    header = "assignment_id;course_id;points_possible\n"
    files = {"a": "a;c;1.250\nb;c;2,5\nc;c;1.000,5\n", "b": "d;c;1,250\ne;c;2.5\nf;c;80 %\n", "c": "g;c;1,250\n"}
    rows = read({f"assignments/{name}.csv": header + text for name, text in files.items()}).set_index("assignment_id")
    assert list(rows.points_possible[list("abcdef")]) == [1250, 2.5, 1000.5, 1250, 2.5, 80]
    assert "`sources.tables.decimal`" in rows.problem["g"]


def test_a_bad_row_says_why_and_keeps_what_was_given(read):
    lines = [
        "s,c,soon,,",
        ",c,2025-03-05,,",
        "s,c,2025-03-05,hover,",
        "s,c,2025-03-05,,1.5",
        "s,c,2025-03-05,,1,7",
        "1.2E+17,c,2025-03-05,,",
    ]
    rows = read({"events.csv": "\n".join(["student_id,course_id,occurred_at,kind,count", *lines])})
    assert list(rows.problem[:5]) == [
        "`occurred_at` is not a date and time",
        "`student_id` is empty",
        "`kind` is not one of view, student_message, instructor_message",
        "`count` is not a whole number",
        "the row has more cells than the header",
    ]
    assert "digits are lost" in rows.problem[5]
    assert json.loads(rows.record[0])["occurred_at"] == "soon"


def test_pandas_types_are_read_for_what_they_mean(read):
    frame = pd.DataFrame(
        {"student_id": [1001.0], "course_id": [123456789012345678], "occurred_at": [datetime(2025, 3, 5, 14, 7)]}
    )
    rows = read({"events.parquet": frame.astype({"occurred_at": "datetime64[ns]"}).to_parquet()})
    assert rows.values[0, :3].tolist() == ["1001", "123456789012345678", "2025-03-05 20:07:00"]


def test_a_workbook_gives_the_sheet_that_has_the_table(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in (["Calendar"], [], ["Term ID", "Start date", "End date"], [712, date(2025, 8, 25), "5 Dec 2025"], []):
        sheet.append(row)
    sheet["A4"].number_format = "00000"
    book.save(tmp_path / "Terms.xlsx")
    assert read({}).values[:, :3].tolist() == [["00712", date(2025, 8, 25), date(2025, 12, 5)]]


def test_a_students_other_columns_are_kept_for_the_audit_in_the_encoding_given(read):
    files = {"students.csv": "student_id,Région\ns,Île\n".encode("windows-1252")}
    with pytest.raises(UserError, match=r"not utf-8 text.*`sources.tables.encoding`"):
        read(files)
    assert json.loads(read(files, encoding="windows-1252").audit[0]) == {"Région": "Île"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("terms.csv", "term_id,start_date\n", "has no column `end_date`.*`sources.tables.columns.terms`"),
        ("terms.csv", "term_id,start_date,end_date,End Date\n", "2 columns named `end_date`"),
        ("courses.csv", 'course_id,term_id,course_code,title\na,t,A,"Art\nb,t,B,Biology\n', "quote opens on line 2"),
        ("terms.parquet", "PAR1", "not a whole Parquet file"),
        ("terms.xlsx", "PK", "not a whole .xlsx"),
        ("notes.csv", "a,b\n", "holds no input table"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_by_name(read, name, content, message):
    with pytest.raises(UserError, match=message):
        read({name: content})


def test_a_file_with_no_header_is_refused_without_quoting_its_first_student(read):
    with pytest.raises(UserError) as refusal:
        read({"enrollments.csv": "S123456,MATH101\n"})
    assert "S123456" not in str(refusal.value)


@pytest.mark.slow
def test_a_registrars_own_names_are_mapped(read, outside_data):
    columns = {"grades": {"student_id": "student", "term_id": "term", "course_code": "course"}}
    files = {"transcripts.csv": (outside_data / "midfield/transcripts.csv").read_bytes()}
    rows = read(files, tables={"grades": "transcripts"}, columns=columns)
    assert (len(rows), rows.student_id.nunique(), rows.problem.count()) == (7695, 204, 0)
    assert {"W", "AUD", "S/P"} < set(rows.grade)
