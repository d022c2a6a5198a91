"""A delivery that is damaged at random gives the clean result, counts what it lacks, or stops and changes nothing."""

import os
import random
import re

import pytest

from tests.ingest.warehouses import contents, data_files, miscounted_files
from tests.sites import SiteFolder

pytestmark = pytest.mark.slow

KEYS = {
    "enrollments": ("student_id", "course_id"),
    "submissions": ("student_id", "assignment_id"),
    "events": ("event_id",),
}
SEEDS = int(os.environ.get("EW_DAMAGE_SEEDS", 7))


def deliver(site, night):
    """Write the exports of night 1 or 2. Each night every table grows, and the new rows are in no order."""

    def write(name, header, lines):
        random.Random(night).shuffle(lines)
        site.write(name, "\n".join([header, *lines, ""]))

    students = [f"s{n}" for n in range(20 + 10 * night)]
    write("terms.csv", "term_id,start_date,end_date", ["t,2025-09-01,2025-12-01"])
    write("courses.csv", "course_id,term_id,course_code", ["c,t,C"])
    write("assignments.csv", "assignment_id,course_id", ["w0,c", "w1,c"])
    write("enrollments.csv", "student_id,course_id,enrolled_at", [f"{s},c,2025-08-20" for s in students])
    work = [f"{s},w{n},2025-09-0{n + 1} 12:00" for s in students for n in range(night)]
    write("submissions.csv", "student_id,assignment_id,submitted_at", work)
    clicks = [f"{s}-{n},{s},c,2025-09-0{n + 1} 09:00" for s in students for n in range(night)]
    write("events.csv", "event_id,student_id,course_id,occurred_at", clicks)


def cut(chance, file, lines):
    file.write_text((text := "".join(lines))[: chance.randrange(len(lines[0]), len(text))])


def cut_at_a_line(chance, file, lines):
    file.write_text("".join(lines[: chance.randrange(1, len(lines))]))


def repeat_rows(chance, file, lines):
    file.write_text("".join(lines + chance.choices(lines, k=len(lines))))


def repeat_file(chance, file, lines):
    file.with_stem(f"{file.stem} 2").write_text("".join(lines))


def reorder(chance, file, lines):
    file.write_text("".join([lines[0], *chance.sample(lines[1:], len(lines) - 1)]))


def drop(chance, file, lines):
    file.unlink()


def break_a_quote(chance, file, lines):
    for n in chance.sample(range(1, len(lines)), chance.randint(1, 2)):
        lines[n] = lines[n].replace(",", ',"', 1)
    file.write_text("".join(lines))


DAMAGES = (cut, cut_at_a_line, repeat_rows, repeat_file, reorder, drop, break_a_quote)


@pytest.fixture(scope="module")
def nights(spark, tmp_path_factory):
    first = SiteFolder(tmp_path_factory.mktemp("first"))
    deliver(first, 1)
    first.init("timezone=UTC").ew("ingest")
    deliver(first, 2)
    clean = first.copy_to(tmp_path_factory.mktemp("clean"))
    clean.ew("ingest")
    return first.shared(), contents(first, *KEYS), contents(clean, *KEYS)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_damage_loses_a_row_silently(nights, tmp_path, seed):
    first, stored, clean = nights
    site, chance, damage = first.copy_to(tmp_path), random.Random(seed), DAMAGES[seed % len(DAMAGES)]
    table = chance.choice(list(KEYS))
    file = site.exports / f"{table}.csv"
    damage(chance, file, file.read_text().splitlines(keepends=True))
    before = data_files(site)

    outcome = site.attempt("ingest")

    if outcome.code:
        assert outcome.code in (2, 3) and table in outcome.err
        assert damage in (cut, cut_at_a_line, break_a_quote), outcome.err
        assert data_files(site) == before
        return
    found = contents(site, *KEYS)
    assert miscounted_files(site) == []
    if damage in (repeat_rows, repeat_file, reorder):
        assert found == clean
    elif damage is drop:
        assert found == clean | {table: stored[table]}
    else:
        read = site.value(f"select rows_read from file_counts where source_file = 'tables/{file.name}'")
        assert read == len(file.read_text().splitlines()) - 1
        had, has = ({tuple(map(row.get, KEYS[table])) for row in rows[table]} for rows in (stored, found))
        said = re.search(r"This removes (\d+) stored", outcome.out)
        assert len(had - has) <= min(5, int(said[1]) if said else 0)
