import json

import pytest

from tests.stored_files import holding


@pytest.mark.slow
def test_only_columns_that_form_groups_are_stored_and_the_others_are_named(site):
    lines = [f"s{n},{'Zebedee' if n % 2 else 'Quintina'},u{n}@example.edu,note-{n},{'FM'[n % 2]}," for n in range(12)]
    header, nobody = "student_id,First Name,Contact,Remarks,sex,program", ",Xanthe,x@example.edu,note-x,F,Law"
    site.write("students.csv", "\n".join([header, *lines, nobody, ""]))
    outcome = site.init("timezone=UTC").ew("ingest")
    assert "not stored: Contact, First Name, Remarks." in outcome.err
    assert json.loads(site.value("select audit from students where student_id = 's1'")) == {"sex": "M"}
    assert site.value("select count(*) from quarantine") == 1
    assert holding(site.warehouse_folder, "Zebedee", "Xanthe", "@example.edu", "note-") == []
