"""A file is read to its end or refused, and what it is comes from all of its rows."""

import gzip
import io
import json
import random
import zipfile

import openpyxl
import pandas as pd
import pytest

from ewmodels.errors import UserError
from ewmodels.ingest.reading import limits
from ewmodels.ingest.reading.fields import listed_fields
from ewmodels.ingest.reading.parsing import FATAL
from ewmodels.ingest.reading.source_file import SourceFile
from ewmodels.ingest.reading.workbook import sheet_rows

HEADER = "student_id,course_id,occurred_at,page\n"
MANY = 12_000


def clicks(count, page="home"):
    return "".join(f"s{n},c,2025-09-01 08:00,{page}\n" for n in range(count))


def click(n):
    return json.dumps({"student_id": f"s{n}", "course_id": "c", "occurred_at": "2025-09-01 08:00"})


def zipped(**members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


@pytest.mark.parametrize(
    "rest",
    [clicks(50), clicks(50, '"quoted"'), clicks(50) + clicks(1, 'size 7"'), ""],
    ids=["never closed", "met by a quoted cell", "closed by another stray quote", "cut short"],
)
def test_a_quote_that_opens_late_in_a_log_is_refused_with_its_line(read, rest):
    with pytest.raises(UserError, match=r"events.csv: a quote opens on line 12,002 and is not closed"):
        read({"events.csv": HEADER + clicks(MANY) + clicks(1, '"Hamlet notes') + rest})


def test_a_byte_of_another_encoding_late_in_a_file_is_refused(read):
    with pytest.raises(UserError, match=r"not utf-8 text.*`sources.tables.encoding`"):
        read({"events.csv": (HEADER + clicks(MANY) + "José,c,2025-09-01,\n").encode("windows-1252")})


def test_the_last_row_can_settle_the_order_of_dates(read):
    frame = pd.DataFrame({"student_id": "s", "course_id": "c", "occurred_at": ["03/04/2025"] * MANY + ["25/04/2025"]})
    files = {
        "events/a.csv": frame.to_csv(index=False),
        "events/b.jsonl": frame.to_json(orient="records", lines=True),
        "events/c.parquet": frame.to_parquet(),
    }
    assert read(files).occurred_at.value_counts().to_dict() == {
        "2025-04-03 05:00:00": 3 * MANY,
        "2025-04-25 05:00:00": 3,
    }


def test_a_property_and_a_spelling_that_first_appear_in_the_last_record_are_read(read):
    last = {"student_id": "z", "course_id": "c", "occurred_at": "5 Mar 2025", "Event ID": "e1"}
    rows = read({"events.jsonl": "\n".join([*map(click, range(3000)), json.dumps(last)])}).set_index("student_id")
    assert (rows.event_id["z"], rows.occurred_at["z"]) == ("e1", "2025-03-05 06:00:00")


def test_objects_that_run_together_are_all_read_and_a_cut_one_is_a_bad_row(read):
    lines = [click(0), click(1) + click(2) + " " + click(3), click(4)[:-4], click(5) + "and more"]
    rows = read({"events.jsonl": "\n".join(lines) + "\n"})
    assert list(rows.student_id) == ["s0", "s1", "s2", "s3", None, None]
    assert list(rows.problem[4:]) == ["the line is not JSON"] * 2


@pytest.mark.parametrize("name", ["events.csv", "events.jsonl"])
def test_a_file_that_ends_within_a_row_is_refused_and_one_that_lacks_only_its_last_line_break_is_read(read, name):
    whole = (HEADER + clicks(3) if name.endswith("csv") else "\n".join(map(click, range(3)))).strip()
    assert len(read({name: whole})) == 3
    with pytest.raises(UserError, match=f"{name} ends in the middle of a row"):
        read({name: whole[:-8]})


def test_a_zip_is_read_as_a_folder(read):
    text = HEADER + clicks(2)
    files = {
        "events/late.ZIP": zipped(**{"a.csv": text, "__MACOSX/._a.csv": "junk", "../b.csv": text}),
        "export.zip": zipped(**{"export/events_2025.csv.gz": gzip.compress(text.encode())}),
    }
    assert read(files).source_file.value_counts().to_dict() == {
        "tables/events/late.ZIP/a.csv": 2,
        "tables/events/late.ZIP/b.csv": 2,
        "tables/export.zip/export/events_2025.csv.gz": 2,
    }


def test_a_backup_or_a_zip_that_is_already_unpacked_is_not_read(read):
    text = HEADER + clicks(2)
    files = {"events/a.csv": text, "events/a.zip": zipped(**{"a.csv": text})}
    files["backup.zip"] = zipped(**{"events.csv": HEADER + clicks(3)})
    assert list(read(files).source_file) == ["tables/events/a.csv"] * 2


def test_padding_after_quotes_and_a_damaged_first_line_cost_no_other_row(read):
    files = {
        "events/a.csv": '"student_id" ,"course_id" ,"occurred_at" ,"page" \n"a" ,"c" ,"2025-09-01" ,"two\nlines" \n',
        "events/b.jsonl": "\n".join(["", click(0)[9:], click(1)]),
    }
    assert sorted(read(files).student_id.fillna("bad")) == ["a", "bad", "s1"]


def test_ids_lose_the_point_zero_only_where_the_whole_column_has_it(read):
    rows = read({"enrollments.csv": "student_id,course_id\n700123.0,600.0\n700124.0,600.1\n"})
    assert rows[["student_id", "course_id"]].values.tolist() == [["700123", "600.0"], ["700124", "600.1"]]


def test_a_day_number_that_could_be_colleagues_waits_for_the_setting(read):
    files = {"enrollments.csv": "student_id,course_id,dropped_at\na,c,21068\nb,c,2025-09-05-07:00\n"}
    problem = read(files).problem[0]
    assert problem.startswith(FATAL) and "`sources.tables.day_numbers`" in problem
    assert list(read(files, day_numbers="pick").dropped_at) == ["2025-09-05 05:00:00"] * 2


def test_a_formatted_cell_far_to_the_right_does_not_widen_a_sheet(tmp_path):
    book = openpyxl.Workbook()
    for row in (["a", "b"], [1, 2]):
        book.active.append(row)
    book.active["XFD1"].number_format = "0.0"
    book.save(file := tmp_path / "t.xlsx")
    assert sheet_rows(SourceFile("s/t.xlsx", file, "t"), listed_fields("a b")) == [["a", "b"], ["1", "2"]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("events.json", lambda: f"[\n{click(0)},\n{click(1)[:-4]}", "stops being JSON on line 3"),
        ("events.zip", lambda: zipped(**{"a.csv": HEADER})[:-30], "cannot be unzipped"),
        ("events.jsonl", lambda: '{"a":' * 101 + "1" + "}" * 101, "over 100 levels deep"),
        ("events.jsonl", lambda: '{"a":' * 200_000 + "1" + "}" * 200_000, "over 100 levels deep"),
        ("events.csv", lambda: HEADER.strip() + ",x" * 2000, "over 2,000 columns"),
        ("events.csv", lambda: HEADER + "x" * limits.MOST_LINE_BYTES, "a line of over 32 MB"),
        (
            "events.csv",
            lambda: HEADER + 's,c,,"' + ("x" * 1023 + "\n") * 33 * 1024,
            "within 32 MB, the limit for a cell",
        ),
    ],
)
def test_a_damaged_file_or_one_past_a_limit_is_refused_by_name(read, name, content, message):
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        read({name: content()})


def test_a_file_that_unpacks_to_far_more_than_any_export_is_refused(site, monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 2**20)
    site.init("timezone=UTC")
    for name, content in ("events.csv.gz", gzip.compress(b"\n" * 2**23)), ("events.zip", zipped(a="\n" * 2**23)):
        (site.exports / name).write_bytes(content)
        assert f"{name} unpacks to over 1 MB" in site.attempt("ingest").err


def test_whatever_is_cut_or_broken_each_row_is_read_or_marked_or_the_file_is_refused(read, tmp_path):
    """Each damaged file must give one row, good or bad, for every line that it still has."""
    chance, kept, expected = random.Random(0), {}, {}
    for n in range(60):
        lines = [HEADER.strip(), *clicks(20, chance.choice(["home", '"a, b"'])).split("\n")[:-1]]
        name, header_lines = f"events/{n}.csv", 1
        if n % 2:
            lines, name, header_lines = list(map(click, range(20))), f"events/{n}.jsonl", 0
        for _ in range(chance.randint(1, 2)):
            line = chance.randrange(1, len(lines))
            place = chance.randrange(2, len(lines[line]) + 1)
            start, end = lines[line][:place], lines[line][place:]
            lines[line] = chance.choice([start, f'{start}"{end}', ',"'.join(lines[line].rsplit(",", 1))])
        try:
            read({name: (text := "\n".join(lines))}, only_inspect=True)
            kept[name], expected[f"tables/{name}"] = text, len(lines) - header_lines
        except UserError as error:
            assert name in str(error)
        (tmp_path / name).unlink()
    assert 30 < len(kept) < 60
    assert read(kept).source_file.value_counts().to_dict() == expected
