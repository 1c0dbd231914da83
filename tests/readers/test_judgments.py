import io

import numpy as np
import pandas as pd
import pytest

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.judgments.layouts import Layout
from pairwise_pipeline.readers.judgments.table import read_judgments


def read(text, **roles):
    table = pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)
    return read_judgments("t", table.set_axis(range(2, len(table) + 2)), Layout(**roles))


def rows(table):
    judgments = table.judgments
    first, second, outcome = judgments.answered().verdicts
    return list(zip(judgments.ids[first], judgments.ids[second], outcome, strict=True))


@pytest.mark.parametrize("header", ["Freq", "count", "N", "weight"])
def test_a_count_repeats_its_row_and_its_details(header):
    table = read(f"winner,loser,{header},judge,margin\na,b,2,ann,Clear\nb,a,0,bo,\nb,c,1,,-4\n")
    assert rows(table) == [("a", "b", 1), ("a", "b", 1), ("b", "c", 1)]
    found = table.judgments
    assert (found.raters[found.rater].tolist(), found.margin.tolist()) == (["ann", "ann", ""], [2, 2, 4])


def test_a_count_may_be_written_as_r_writes_it():
    assert len(read("winner,loser,Freq\na,b,1e+05\nb,a,3\n").judgments.outcome) == 100_003


def test_row_numbers_are_no_counts():
    assert len(rows(read("n,winner,loser\n1,a,b\n2,a,b\n3,b,c\n"))) == 3


def test_counts_under_an_unknown_name_are_asked_about():
    tally = "winner,loser,cited\na,b,3\nb,a,1\n"
    with pytest.raises(InputError, match=r'"cited".*--count'):
        read(tally)
    assert len(rows(read(tally, count="cited"))) == 4
    assert '"cited"' in read(tally + "b,c,2\n").notes[0]


def test_log_odds_follow_the_first_sample():
    table = "ID1,ID2,winner,loser,log_odds\na,b,b,a,-2\nb,c,b,c,0.5\nc,a,c,a,\n"
    np.testing.assert_equal(read(table).judgments.log_odds, [-2, 0.5, np.nan])
    np.testing.assert_equal(read(table, winner="winner", loser="loser").judgments.log_odds, [2, 0.5, np.nan])


def test_a_self_comparison_is_skipped_with_a_note():
    table = read("A_id,B_id,better_id\na,b,a\nz,z,z\nb,c,c\n")
    assert (rows(table), list(table.judgments.ids)) == ([("a", "b", 1), ("b", "c", 0)], ["a", "b", "c"])
    assert table.notes == ["Skipped for comparing a sample with itself: row 3."]


def test_invisible_padding_makes_no_new_sample():
    table = pd.DataFrame({"winner": ["a", "b\u200b"], "loser": ["b", "a\0"]})
    assert list(read_judgments("t", table, Layout()).judgments.ids) == ["a", "b"]


def test_alpaca_preferences_are_verdicts_ties_and_probabilities():
    table = read("generator_1,generator_2,preference\na,b,1\na,b,2.0\na,b,1.5\na,b,1.2\na,b,\n")
    np.testing.assert_equal(table.judgments.outcome, [1, 0, 0.5, 1, np.nan])
    np.testing.assert_allclose(table.judgments.log_odds, [np.nan, np.nan, np.nan, np.log(4), np.nan])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("winner,loser,Freq\na,b,1.000\n", "row 2 .* plain digits"),
        ("winner,loser,Freq\na,b,\n", "row 2 .* how often"),
        ("winner,loser,Freq\na,b,999999999\n", "limit"),
        ("winner,loser,margin\na,b,CLEAR\na,b,CLAER\n", 'row 3 has "CLAER"'),
        ("generator_1,generator_2,preference\na,b,0\na,b,1\n", 'row 2 has "0"'),
    ],
)
def test_a_cell_in_doubt_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read(text)
