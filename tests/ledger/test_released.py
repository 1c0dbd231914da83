"""Studies that releases left behind, which must open whole in every later one.

Those of 0.1.0 are folders in released/, with their databases dumped as SQL. Those of 0.2.0 (commit bf86a05)
are in one archive: a folder of simulated studies with its Dagster history, byte for byte.
"""

import math
import re
import shutil
import sqlite3
import tarfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import dagster as dg
import pandas as pd
import pytest
import time_machine

from pairwise_pipeline.commands.dagster_instance import dagster_home
from pairwise_pipeline.policy.capacity import Capacity
from pairwise_pipeline.sandbox.api import Sandbox
from pairwise_pipeline.sandbox.faults import Faults
from pairwise_pipeline.sandbox.judge import digest
from pairwise_pipeline.steps.control import reopen_gaps
from pairwise_pipeline.study.study import OpenStudy
from simulation.lab import Lab, cli

RELEASED = Path(__file__).parent / "released"


def unpack(name, folder):
    study = shutil.copytree(RELEASED / name, folder)
    (study / "home").rename(study / ".pairwise")
    for dump in list(study.rglob("*.sql")):
        with closing(sqlite3.connect(dump.with_suffix(""))) as database:
            database.executescript(dump.read_text("utf-8"))
        dump.unlink()
    return study


def test_a_study_with_gaps_opens_whole_and_buys_only_those_under_ids_without_names(sandbox, tmp_path):
    study = unpack("0.1.0-gaps", tmp_path / "studies" / "essays")
    assert cli("run", study).code == 3
    assert sandbox.batches() == []
    expected = {path.stem: pd.read_csv(path) for path in (study / "expected").iterdir()}
    # The advice on a gap is made anew, and is no part of what was stored.
    del expected["gaps"]["next_step"]
    for name, table in expected.items():
        pd.testing.assert_frame_equal(pd.read_csv(study / f"results/{name}.csv")[table.columns], table)

    assert cli("retry", study, "--yes").code == 0
    texts = pd.read_csv(study / "samples.csv").set_index("ID").text.map(digest)
    gaps = sorted((texts[gap.ID1], texts[gap.ID2]) for gap in expected["gaps"].itertuples())
    assert sorted((charge.digest1, charge.digest2) for charge in sandbox.bill()) == gaps
    assert not any(id_ in charge.custom_id for id_ in texts.index for charge in sandbox.bill())


@pytest.mark.parametrize(
    ("name", "options"), [("open-batch", []), ("unconfirmed-create", []), ("pilot", ["-y"])]
)
@time_machine.travel(datetime(2027, 1, 5, tzinfo=UTC))
def test_an_unfinished_study_finishes_without_asking_again_or_paying_twice(name, options, tmp_path):
    study = unpack(f"0.1.0-{name}", tmp_path / "studies" / "essays")
    code, _, err = cli("run", study, *options)
    assert code == 0, err
    assert_bought_once(study, 12)


@time_machine.travel(datetime(2027, 1, 5, tzinfo=UTC))
def test_a_request_that_was_in_flight_under_a_name_is_resent_without_it(tmp_path):
    lab = Lab.__new__(Lab)
    lab.folder = unpack("0.1.0-open-batch", tmp_path / "studies" / "essays")
    with lab.open() as study:
        (batch,) = study.snapshot().unsettled
        flying = study.ledger.requests.in_flight(batch)
        # As when the provider has lost the batch, and a person gives it up.
        study.ledger.batches.update(batch.key, problem="It cannot be found.")
        reopen_gaps(study, live=False)
    assert lab.finish().state == "complete"
    with closing(Sandbox(lab.folder / ".pairwise/sandbox", Faults())) as server:
        resent = {id_ for later in server.batches()[batch.key :] for id_ in later.custom_ids}
    assert {f"EXP_{request.first}_vs_{request.second}" for request in flying} <= resent
    assert all(re.fullmatch(r"EXP_\d+_vs_\d+", id_) for id_ in resent) and flying


def test_a_new_id_is_never_one_that_samples_with_numbers_for_names_had_taken(tmp_path):
    folder = unpack("0.1.0-gaps", tmp_path / "essays")
    with closing(sqlite3.connect(folder / ".pairwise/ledger.sqlite")) as ledger, ledger:
        gap, taken = ledger.execute(
            "SELECT key, 'EXP_' || first || '_vs_' || second FROM requests WHERE state = 'gap'"
        ).fetchone()
        ledger.execute("UPDATE requests SET custom_id = ? WHERE key = 1", [taken])
    with OpenStudy(folder) as study:
        assert gap != 1 and study.ledger.requests.select(key=gap)[0].next_id == f"{taken}-2"
        assert f"{taken}-2" in study.ledger.requests.older_ids()


def assert_bought_once(study, requests):
    texts = pd.read_csv(study / "samples.csv").set_index("ID").text.map(digest)
    judged = pd.read_csv(study / "results/judgments.csv").itertuples()
    with closing(Sandbox(study / ".pairwise/sandbox", Faults())) as server:
        billed = sorted((c.digest1, c.digest2, (c.digest1, c.digest2)[c.verdict - 1]) for c in server.bill())
        assert server.files() == []
    assert sorted((texts[j.ID1], texts[j.ID2], texts[j.better_id]) for j in judged) == billed
    assert len(billed) == requests


@pytest.fixture
def studies(tmp_path):
    """On the day after they were made, when the open batches have ended and their results are still kept."""
    with tarfile.open(RELEASED / "0.2.0.tar.xz") as archive:
        archive.extractall(tmp_path / "studies")
    with time_machine.travel(datetime(2027, 1, 6, tzinfo=UTC)):
        yield tmp_path / "studies"


@pytest.mark.parametrize(
    ("name", "own_tables"),
    [
        ("autumn", {"boundaries", "judges", "review"}),  # Grades, and [people].
        ("spring", {"boundaries", "review"}),  # On autumn's scale.
        ("leaderboard", {"systems"}),
        ("astra", set()),  # Its reasoning setting is one that the model is now known to refuse.
    ],
)
def test_a_finished_study_gives_its_tables_again_and_buys_nothing(studies, name, own_tables):
    results = studies / name / "results"
    stored = {path.stem: pd.read_parquet(path) for path in results.glob("*.parquet")}
    assert stored.keys() == {"batches", "gaps", "judgments", "scores", *own_tables}
    for path in list(results.glob("[a-z]*")):
        path.unlink()
    code, _, err = cli("run", studies / name)
    assert code == 0 and (results / "report.html").exists(), err
    for table, expected in stored.items():
        again = pd.read_parquet(results / f"{table}.parquet")
        if table in ("batches", "gaps", "judgments"):
            pd.testing.assert_frame_equal(again[expected.columns], expected, atol=1e-3, obj=table)
    # The other tables are worked out from those, and the fit has changed a little since.
    old, new = (
        each.set_index("ID").sort_index()
        for each in (stored["scores"], pd.read_parquet(results / "scores.parquet"))
    )
    assert set(old) <= set(new) and new[["comparisons", "wins"]].equals(old[["comparisons", "wins"]])
    assert not ((new.score - old.score).abs() > 0.5 * old.se).any()
    with closing(Sandbox(studies / name / ".pairwise/sandbox", Faults())) as server:
        assert len(server.bill()) == len(stored["judgments"])


@pytest.mark.parametrize("name", ["claude", "claude-unconfirmed"])
def test_an_open_claude_batch_is_collected_and_not_bought_again(studies, name):
    code, _, err = cli("run", studies / name)
    assert code == 0, err
    assert_bought_once(studies / name, 12)


def test_a_stored_study_knows_which_model_has_answered_it(studies):
    settings = studies / "autumn/study.toml"
    more = settings.read_text().replace("comparisons_per_sample = 8", "comparisons_per_sample = 9")
    settings.write_text(f'{more}answered_by = "newer"\n')
    code, out, _ = cli("run", studies / "autumn", "--yes")
    assert code == 3 and "changed from gpt-5.6-luna-simulated to newer-simulated" in " ".join(out.split())


def test_a_spending_cap_that_was_stored_as_a_full_queue_no_longer_shrinks_batches(studies):
    with closing(sqlite3.connect(studies / "leaderboard/.pairwise/ledger.sqlite")) as ledger, ledger:
        ledger.execute(
            "UPDATE batches SET refusal = 'queue_full', error_message = 'its monthly spending cap.'"
        )
    with OpenStudy(studies / "leaderboard") as study:
        assert Capacity(study, study.snapshot()).allowance == math.inf


def test_a_history_keeps_its_runs_and_their_events_in_another_folder(studies):
    with dg.DagsterInstance.from_config(str(dagster_home(studies))) as instance:
        (run,) = instance.get_runs()
        sent = instance.get_latest_materialization_event(dg.AssetKey("submitted_batches"))
        assert (run.job_name, sent.run_id, sent.asset_materialization.partition) == (
            "run_study",
            run.run_id,
            "claude",
        )
        assert instance.all_logs(run.run_id)[-1].dagster_event.is_job_success
