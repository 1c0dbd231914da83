from collections import defaultdict

import pytest

from tests.recovery.rig import MODELS, rigged

pytest.register_assert_rewrite("tests.recovery.audit")


@pytest.fixture(params=MODELS)
def provider(request):
    """A test that is marked `only` is about something that the other providers do not have."""
    return request.param


def _provider_of(item):
    return item.callspec.params.get("provider") if hasattr(item, "callspec") else None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    def applies(item):
        provider = _provider_of(item)
        return not provider or all(provider in only.args for only in item.iter_markers("only"))

    items[:] = filter(applies, items)
    _mark_repeats(item for item in items if _provider_of(item) and "rig" in item.fixturenames)


def _mark_repeats(items):
    """The cases take the providers in turn. A case on any other provider is a repeat."""
    cases = defaultdict(list)
    for item in items:
        others = [value for name, value in item.callspec.params.items() if name != "provider"]
        cases[item.function, repr(others)].append(item)
    for turn, runs in enumerate(cases.values()):
        for item in runs:
            if item is not runs[turn % len(runs)]:
                item.add_marker("slow")


@pytest.fixture
def rig(tmp_path, provider):
    """A balanced study of 10 samples and 30 requests, whose batches end at the first look."""
    with rigged(tmp_path, provider) as made:
        yield made
