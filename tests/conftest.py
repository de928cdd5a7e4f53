import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.loopback import Loopback
from tests.support.project import ProjectFolder
from tests.support.teacher import Teacher

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("COTEVO_TEST_DATA")
    if not folder:
        pytest.skip("COTEVO_TEST_DATA does not name the folder of public benchmark files")
    return Path(folder)


@pytest.fixture
def server():
    with Loopback(Teacher()) as loopback:
        yield loopback


@pytest.fixture
def project(tmp_path, server):
    return ProjectFolder(tmp_path / "project", server.url)
