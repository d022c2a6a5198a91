"""What another engine may do to our tables: mark rows as deleted, or write from another machine."""

import shutil

import pytest

from ewmodels.academic.tables import STUDENTS, TERMS
from ewmodels.errors import Busy
from ewmodels.risk.tables import COURSE_RISK
from ewmodels.runs.run import open_run
from ewmodels.warehouse.iceberg import lease
from tests.college import ANN, BEN, CAT
from tests.sites import SiteFolder
from tests.stored_files import holding

pytestmark = pytest.mark.slow


def add_equality_delete(warehouse, table, student):
    """Spark writes no equality deletes, so this does what Flink would."""
    java, iceberg = warehouse.spark._jvm, warehouse.iceberg(table)
    keys = iceberg.schema().select(["student_id"])
    record = getattr(java, "org.apache.iceberg.data.GenericRecord").create(keys)
    record.setField("student_id", student)
    file = iceberg.io().newOutputFile(f"{iceberg.location()}/data/equality.parquet")
    builder = getattr(java, "org.apache.iceberg.formats.FormatModelRegistry").equalityDeleteWriteBuilder(
        getattr(java, "org.apache.iceberg.FileFormat").PARQUET,
        getattr(java, "java.lang.Class").forName("org.apache.iceberg.data.Record"),
        getattr(java, "org.apache.iceberg.encryption.EncryptedFiles").plainAsEncryptedOutput(file),
    )
    numbers = warehouse.spark.sparkContext._gateway.new_array(java.int, 1)
    numbers[0] = keys.findField("student_id").fieldId()
    writer = builder.schema(keys).spec(iceberg.spec()).equalityFieldIds(numbers).build()
    writer.write(record)
    writer.close()
    iceberg.newRowDelta().addDeletes(writer.toDeleteFile()).commit()


def test_every_reader_and_clean_up_honours_delete_files(own_college, postgres, tmp_path, monkeypatch):
    site, scores = own_college, own_college.warehouse.name(COURSE_RISK)
    monkeypatch.setenv("EW_POSTGRES_PASSWORD", postgres.password)
    site.configure(f'[postgres]\nurl = "{postgres.create_database("deletes")}"')
    site.ew("publish")
    site.warehouse.spark.sql(f"ALTER TABLE {scores} SET TBLPROPERTIES ('write.delete.mode' = 'merge-on-read')")
    site.warehouse.spark.sql(f"DELETE FROM {scores} WHERE student_id = '{CAT}'")
    add_equality_delete(site.warehouse, STUDENTS, BEN)

    def seen(site):
        return [
            site.value(f"select list(distinct student_id order by student_id) from {table}")
            for table in ("course_risk", "students")
        ]

    expected = [[ANN, BEN], [ANN, CAT]]
    assert (seen(site), site.warehouse.count(STUDENTS)) == (expected, 2)
    site.ew("publish")
    with postgres.connect("deletes") as database:
        assert sorted(database.execute("select distinct student_id from ew.course_risk")) == [(ANN,), (BEN,)]

    moved = site.copy_to(tmp_path / "moved")
    shutil.rmtree(site.warehouse_folder)
    assert seen(moved) == expected
    moved.configure("[retention]\nversion_days = 0")
    moved.ew("maintain")
    assert seen(moved) == expected
    assert holding(moved.warehouse_folder / "ew/students/data", BEN) == []


def test_a_shared_catalog_without_a_lock_of_its_own_keeps_out_another_machine(spark, tmp_path, monkeypatch):
    here, there = (SiteFolder(tmp_path / name) for name in ("here", "there"))
    for site in (here, there):
        (site.folder / "ew.toml").write_text(f'[warehouse.catalog]\ntype = "hadoop"\nwarehouse = "{tmp_path}/lake"')
    with open_run(here.settings, "ingest"), pytest.raises(Busy, match="another machine"):
        open_run(there.settings, "erase").__enter__()

    # A run that has lost touch stops writing before its claim lapses, and then holds nobody up.
    monkeypatch.setattr(lease, "LEASE_SECONDS", 0)
    with pytest.raises(Busy, match="lost touch"), open_run(here.settings, "ingest") as run:
        run.warehouse.append(TERMS, run.warehouse.rows(TERMS, []))
    monkeypatch.undo()
    with open_run(there.settings, "erase"):
        pass
