import pytest

import stegvox


@pytest.fixture(scope="session")
def easy_clips(calls):
    """Short clips at the full rate, which every network learns in seconds."""
    return stegvox.build_dataset(calls, methods=["cnv-substitute"], rates=[1], seconds=0.2)
