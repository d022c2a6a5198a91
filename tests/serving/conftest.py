import pytest

from tests.serving.college import College


@pytest.fixture(scope="session")
def college(spark, tmp_path_factory):
    """Published, with one snapshot. Tests leave its published tables as they are."""
    site = College(tmp_path_factory.mktemp("college"))
    site.ew("publish")
    site.ew("snapshot", "create", "census", "--term", "2025FA", "--as-of", "2025-10-12")
    return site
