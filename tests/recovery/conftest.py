import pytest

from tests.recovery.rig import rigged

pytest.register_assert_rewrite("tests.recovery.audit")


@pytest.fixture
def rig(tmp_path):
    """A balanced study of 10 samples and 30 requests, whose batches end at the first look."""
    with rigged(tmp_path) as made:
        yield made
