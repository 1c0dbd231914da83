"""Each folder in released/ is a study with gaps, its ledger dumped as SQL, and the tables that it gave."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from tests.support import cli

RELEASES = sorted((Path(__file__).parent / "released").iterdir())


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_released_study_opens_whole_and_buys_only_its_gaps(release, sandbox, tmp_path):
    study = shutil.copytree(release, tmp_path / "studies" / "essays")
    (study / ".pairwise").mkdir()
    with closing(sqlite3.connect(study / ".pairwise/ledger.sqlite")) as ledger:
        ledger.executescript((release / "ledger.sql").read_text("utf-8"))

    assert cli("run", study).code == 3
    assert sandbox.batches() == []
    expected = {path.stem: pd.read_csv(path) for path in (release / "expected").iterdir()}
    for name, table in expected.items():
        pd.testing.assert_frame_equal(pd.read_csv(study / f"results/{name}.csv")[table.columns], table)

    assert cli("retry", study, "--yes").code == 0
    assert sorted(charge.custom_id for charge in sandbox.bill()) == sorted(expected["gaps"].custom_id)
