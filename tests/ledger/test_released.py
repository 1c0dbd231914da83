"""Each folder in released/ is a study that a release left behind, with its databases dumped as SQL."""

import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import pytest
import time_machine

from pairwise_pipeline.sandbox.api import Sandbox
from pairwise_pipeline.sandbox.faults import Faults
from pairwise_pipeline.sandbox.judge import digest
from tests.support import cli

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
    texts = pd.read_csv(study / "samples.csv").set_index("ID").text.map(digest)
    judged = pd.read_csv(study / "results/judgments.csv").itertuples()
    with closing(Sandbox(study / ".pairwise/sandbox", Faults())) as server:
        billed = sorted((c.digest1, c.digest2, (c.digest1, c.digest2)[c.verdict - 1]) for c in server.bill())
        assert server.files() == []
    assert sorted((texts[j.ID1], texts[j.ID2], texts[j.better_id]) for j in judged) == billed
    assert len(billed) == 12
