import pytest

from tests.recovery.rig import MODELS, rigged

pytest.register_assert_rewrite("tests.recovery.audit")


@pytest.fixture(params=MODELS)
def provider(request):
    """A test that is marked `only` is about something that the other providers do not have."""
    return request.param


def pytest_collection_modifyitems(items):
    def applies(item):
        provider = item.callspec.params.get("provider") if hasattr(item, "callspec") else None
        return not provider or all(provider in only.args for only in item.iter_markers("only"))

    items[:] = filter(applies, items)


@pytest.fixture
def rig(tmp_path, provider):
    """A balanced study of 10 samples and 30 requests, whose batches end at the first look."""
    with rigged(tmp_path, provider) as made:
        yield made
