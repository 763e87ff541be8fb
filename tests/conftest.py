import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds the CASIA archives."""
    if not os.environ.get("GAITJAX_TEST_DATA"):
        pytest.skip("GAITJAX_TEST_DATA is not set")
    return Path(os.environ["GAITJAX_TEST_DATA"])
