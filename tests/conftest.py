import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets, which the project does not ship."""
    folder = os.environ.get("SEUIL_TEST_DATA")
    if not folder:
        pytest.skip("SEUIL_TEST_DATA does not name the folder of real data")
    return Path(folder).resolve()
