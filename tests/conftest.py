import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    if "OMMATID_DATA" not in os.environ:
        pytest.skip("set OMMATID_DATA to a folder that holds coil-100/ and grocery/")
    return Path(os.environ["OMMATID_DATA"])
