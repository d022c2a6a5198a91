import pytest

from tests.operations.campus import FIRST_NIGHT, Campus


@pytest.fixture(scope="session")
def first_night(spark, tmp_path_factory):
    campus = Campus(tmp_path_factory.mktemp("first-night")).found()
    campus.ew("run", "--as-of", FIRST_NIGHT)
    return campus


@pytest.fixture
def campus(first_night, tmp_path):
    """A copy of a site that has published its first night."""
    return first_night.copy_to(tmp_path / "campus")
