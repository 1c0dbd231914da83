import csv
import errno
import io
import os
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pyarrow as pa
import pytest
from upath import UPath

from pairwise_pipeline.errors import Stopped
from pairwise_pipeline.readers.tables.table import read_table
from pairwise_pipeline.table_files import (
    ROWS_PER_CHUNK,
    csv_bytes,
    write_atomically,
    write_optional,
    write_table,
)


def rows(data):
    return list(csv.reader(io.StringIO(data.decode(), newline="")))


@pytest.mark.parametrize("dtype", ["str", "object", "category"])
def test_formulas_stay_text_and_numbers_stay_numbers(dtype):
    risky, plain = ["=1+1", "+1", "-x", "-1+1", "@a", "\tx", "\rx"], ["-0.62", "-1e-5", "a=b", "'tis", "é"]
    frame = pd.DataFrame({"=head": pd.Series(risky + plain, dtype=dtype), "score": -0.62})
    header, *body = rows(csv_bytes(frame))
    assert header == ["'=head", "score"]
    assert body == [[cell, "-0.62"] for cell in ["'" + cell for cell in risky] + plain]


@pytest.mark.parametrize("in_bucket", [False, True])
def test_our_judgments_read_the_same_from_csv_and_parquet(tmp_path, in_bucket):
    folder = UPath(f"memory://{tmp_path.name}" if in_bucket else tmp_path) / "results"
    ids = ["=a", "'=a", "''-x", "-x", "-5", "'-5", "'tis", "007", " padded", 'a,"b"\nc']
    names = ["custom_id", "ID1", "ID2", "better_sample", "better_id"]
    write_table(folder, "judgments", [pa.table(dict.fromkeys(names, ids))])
    for ending in ("csv", "parquet"):
        assert read_table(folder / f"judgments.{ending}").to_dict("list") == dict.fromkeys(names, ids)


def test_apostrophes_in_other_peoples_tables_are_left_alone(tmp_path):
    (tmp_path / "theirs.csv").write_text("ID1,ID2,better_id\n'=a,b,'=a\n")
    assert read_table(tmp_path / "theirs.csv")["ID1"].tolist() == ["'=a"]


@pytest.mark.parametrize("count", [0, ROWS_PER_CHUNK + 1])
def test_any_number_of_rows_gets_one_header(tmp_path, count):
    write_table(tmp_path, "t", [pd.DataFrame({"n": range(count)})])
    assert rows((tmp_path / "t.csv").read_bytes()) == [["n"], *([str(n)] for n in range(count))]


def test_a_full_disk_keeps_the_old_file_and_leaves_no_litter(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_atomically(tmp_path / "report.html", b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(Stopped, match="No space left"):
        write_atomically(tmp_path / "report.html", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_the_next_write_clears_what_a_killed_one_left(tmp_path):
    (tmp_path / ".report.html.tmp").write_bytes(b"half of a longer file")
    write_atomically(tmp_path / "report.html", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"new"]


def test_writers_at_the_same_time_do_not_mix(tmp_path):
    versions = [bytes([n]) * 100_000 for n in range(12)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda data: write_atomically(tmp_path / "file", data), versions))
    assert (tmp_path / "file").read_bytes() in versions


def test_a_table_that_is_no_longer_used_goes_with_the_copy_that_waited_for_excel(tmp_path):
    write_optional(UPath(tmp_path), {"review": pd.DataFrame({"ID": ["a"]})}, simulated=False)
    (tmp_path / "review.new.csv").touch()
    write_optional(UPath(tmp_path), {"review": None}, simulated=False)
    assert list(tmp_path.iterdir()) == []
