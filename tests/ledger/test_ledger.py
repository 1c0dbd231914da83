from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from upath import UPath

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.ledger import schema
from pairwise_pipeline.ledger.ledger import Ledger


@pytest.fixture
def home(tmp_path):
    return UPath(tmp_path / ".pairwise")


@pytest.fixture
def ledger(home):
    with closing(Ledger(home)) as opened:
        yield opened


@pytest.fixture
def other(home, ledger):
    with closing(Ledger(home)) as opened:
        yield opened


def test_the_migrations_build_the_tables_that_the_code_uses(ledger):
    schema.metadata.drop_all(ledger._connection)
    ledger.execute(sa.text("DROP TABLE alembic_version"))
    ledger._migrate()
    context = MigrationContext.configure(ledger._connection)
    assert context.get_current_revision() == schema.REVISION
    assert compare_metadata(context, schema.metadata) == []
    ledger.requests.add(1, ["a"], [1], [2], [9])
    assert ledger.requests.count_by_state()[0]["waiting"] == 1


def test_a_ledger_from_a_newer_release_is_refused_untouched(home, ledger):
    ledger.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="newer"):
        Ledger(home)


def test_a_request_can_be_claimed_only_once(ledger, other):
    ledger.requests.add(1, ["a", "b", "c"], [1, 1, 2], [2, 3, 3], [9, 9, 9])
    assert ledger.requests.claim([1, 2], batch=1)
    assert not other.requests.claim([2], batch=2)
    assert [request.batch for request in other.requests.select()] == [1, 1, None]


def test_a_failed_transaction_and_a_rehearsal_leave_nothing(ledger):
    with pytest.raises(ZeroDivisionError), ledger.writing():
        with ledger.writing():
            ledger.update_study(samples=1)
        _ = 1 / 0
    with ledger.writing(keep=False):
        ledger.update_study(unpaired=2)
        assert ledger.study().unpaired == 2
    assert (ledger.study().samples, ledger.study().unpaired) == (0, 0)


def test_a_rehearsal_inside_a_transaction_is_undone_and_the_rest_is_kept(ledger, other):
    with ledger.writing():
        ledger.update_study(samples=1)
        with ledger.writing(keep=False):
            ledger.update_study(unpaired=2)
            with ledger.writing():
                ledger.update_study(spared=3)
        ledger.update_study(rounds_left=4)
    kept = other.study()
    assert (kept.samples, kept.unpaired, kept.spared, kept.rounds_left) == (1, 0, 0, 4)


def test_a_failure_inside_a_transaction_undoes_only_its_own_part(ledger, other):
    with ledger.writing():
        ledger.update_study(samples=1)
        with pytest.raises(sa.exc.IntegrityError), ledger.writing():
            ledger.update_study(unpaired=2)
            ledger.update_study(spared=None)
        ledger.update_study(rounds_left=4)
    kept = other.study()
    assert (kept.samples, kept.unpaired, kept.rounds_left) == (1, 0, 4)


def test_a_reader_sees_one_moment(ledger, other):
    with ledger.reading():
        assert ledger.study().samples == 0
        other.update_study(samples=5)
        assert ledger.study().samples == 0
    assert ledger.study().samples == 5


def test_the_lock_keeps_others_out_until_its_outermost_release(ledger, other):
    with ledger.lock():
        with ledger.lock():
            assert not ledger.busy()
        assert other.busy()
    assert not other.busy()


def test_studies_of_one_name_in_two_folders_share_nothing(tmp_path):
    homes = [UPath(tmp_path / year / "essays" / ".pairwise") for year in ("2025", "2026")]
    for home in homes:
        home.parent.mkdir(parents=True)
    with closing(Ledger(homes[0])) as first, closing(Ledger(homes[1])) as second, first.lock():
        first.update_study(samples=3)
        assert second.study().samples == 0
        assert not second.busy()


def test_a_study_kept_in_postgresql_never_starts_a_second_ledger(home, monkeypatch):
    monkeypatch.delenv("PAIRWISE_DATABASE_URL", raising=False)
    home.mkdir()
    (home / "ledger-schema.txt").write_text("pairwise_essays_0123456789")
    with pytest.raises(InputError, match="PAIRWISE_DATABASE_URL"):
        Ledger(home)


def test_text_is_stored_as_given(ledger):
    ids = ["100%s", "it's?", "007", "日本語"]
    ledger.requests.add(1, ids, [1] * 4, [2] * 4, [9] * 4)
    assert ledger.requests.keys_of(ids) == dict(zip(ids, [1, 2, 3, 4], strict=True))
