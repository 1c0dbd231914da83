import io
import math

import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from pairwise_pipeline import fit_scores, sample_pairs
from pairwise_pipeline.cli.score import score
from pairwise_pipeline.errors import InputError
from pairwise_pipeline.scoring.scores import DisconnectedWarning

# With one pair the estimates have a closed form: 007 wins 3 of 4 when first, and 2 of 4 when second.
FIRST, SECOND = ["007"] * 4 + ["NA"] * 4, ["NA"] * 4 + ["007"] * 4
WON = [1, 1, 1, 0, 1, 1, 0, 0]
WINNER = [a if won else b for a, b, won in zip(FIRST, SECOND, WON, strict=True)]
LOSER = ["NA" if winner == "007" else "007" for winner in WINNER]


def said(yes, no):
    return [yes if won else no for won in WON]


def table(text):
    frame = pd.read_csv(io.StringIO(text.replace(" ", "\n")), dtype=str, keep_default_na=False)
    return frame.set_axis(frame.index + 2)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"ID1": FIRST, "ID2": SECOND, "better_id": WINNER}, {}),
        ({" id1": FIRST, "Id2 ": SECOND, "BETTER_SAMPLE": said("SAMPLE_1", "SAMPLE_2")}, {}),
        ({"object1": FIRST, "object2": SECOND, "result": WON}, {}),
        ({"first": FIRST, "second": SECOND, "first_wins": said(True, False)}, {}),
        ({"first": FIRST, "second": SECOND, "first_wins": said("1,0", "0.00")}, {}),
        ({"left": FIRST, "right": SECOND, "winner": said("Left", "right ")}, {}),
        ({"x": FIRST, "y": SECOND, "pick": said("x", "y")}, {"first": "X", "second": "y", "winner": "pick"}),
        (
            {
                "home.team": ["007", "NA"],
                "away.team": ["NA", "007"],
                "home.wins": [3, 2],
                "away.wins": [1, 2],
            },
            {},
        ),
    ],
)
def test_every_ordered_layout_gives_the_closed_form(columns, options):
    scores = fit_scores(pd.DataFrame(columns), "mle", **options)
    assert scores["ID"].tolist() == ["007", "NA"]
    assert scores["score"].tolist() == pytest.approx([math.log(3) / 4, -math.log(3) / 4])
    assert scores["se"].tolist() == pytest.approx([math.sqrt(4 / 3 + 1) / 4] * 2)
    assert scores.attrs["position"] == pytest.approx(math.log(3) / 2)
    assert scores[["rank", "comparisons", "wins"]].to_numpy().tolist() == [[1, 8, 5], [2, 8, 3]]


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"candidate_chosen": WINNER, "candidate_not_chosen": LOSER}, {}),
        ({"up": WINNER, "down": LOSER}, {"winner": "up", "loser": "down"}),
        ({"ID1": WINNER, "ID2": LOSER, "better_id": WINNER}, {}),
        ({"ID1": LOSER, "ID2": WINNER, "better_id": WINNER}, {}),
        ({"ID1": FIRST, "ID2": SECOND, "better_id": WINNER}, {"position": False}),
    ],
)
def test_a_table_without_an_order_gets_no_position_effect(columns, options):
    scores = fit_scores(pd.DataFrame(columns), "mle", **options)
    assert scores.attrs["position"] is None
    assert scores["score"][0] == pytest.approx(math.log(5 / 3) / 2)


@pytest.mark.parametrize(
    "text",
    [
        "ID1,ID2,better_id a,b,a a,b,tie a,b,b a,b,a",
        "object1,object2,result a,b,1 a,b,0.5 a,b,0 a,b,1",
        "first,second,first_wins,second_wins a,b,2.5,1.5 a,a,0,0",
        "first,second,first_wins,second_wins,ties a,b,2,1,1",
    ],
)
def test_a_tie_is_half_a_win(text):
    scores = fit_scores(table(text), "mle", position=False)
    assert scores["wins"].tolist() == [2.5, 1.5]
    assert scores["score"][0] == pytest.approx(math.log(2.5 / 1.5) / 2)


def test_rows_without_a_verdict_are_skipped_and_their_samples_unranked():
    scores = fit_scores(table("ID1,ID2,better_id a,b,a b,c,NA NA,NA,NA b,a,a c,a,"))
    assert scores["ID"].tolist() == ["a", "b", "c"]
    assert scores.loc[2, ["score", "rank", "rank_lower", "component"]].isna().all()
    assert (scores.attrs["judgments"], scores.attrs["skipped"]) == (2, 3)
    assert "rows 3, 4 and 6" in scores.attrs["notes"][0]


def test_samples_named_like_missing_values_keep_their_verdicts_with_a_note():
    scores = fit_scores(table("ID1,ID2,better_id NA,null,NA null,NA,NA null,a,null"))
    assert dict(zip(scores["ID"], scores["wins"], strict=True)) == {"NA": 2, "null": 1, "a": 0}
    assert "look like missing values" in scores.attrs["notes"][0]


@pytest.mark.parametrize(("wins", "worst_rank"), [("14,6", 2), ("17,3", 1)])
def test_two_samples_ranks_are_certain_only_if_their_scores_differ_clearly(wins, worst_rank):
    scores = fit_scores(table(f"first,second,first_wins,second_wins a,b,{wins}"), "mle", position=False)
    assert (scores["rank_upper"][0], scores["lower"][0] > 0) == (worst_rank, worst_rank == 1)


def test_ids_that_look_alike_stay_apart_with_a_note():
    scores = fit_scores(table("winner,loser Ann,Bo Bo,ann"))
    assert len(scores) == 3
    assert '"Ann" and "ann"' in scores.attrs["notes"][0]


def test_numeric_ids_survive_a_missing_verdict_and_win_over_positions():
    frame = pd.DataFrame({"ID1": [2, 1, 100000], "ID2": [1, 2, 1], "winner": [2, 2, np.nan]})
    assert fit_scores(frame)["ID"].tolist() == [2, 1, 100000]


@pytest.mark.parametrize("method", ["bayes", "mle"])
def test_disconnected_groups_are_ranked_apart_and_said_to_be(method):
    rows = table("first,second,first_wins,second_wins x,y,1,9 a,b,3,1 b,c,3,1")
    with pytest.warns(DisconnectedWarning, match="Not one scale"):
        scores = fit_scores(rows, method, position=False)
    assert scores["ID"].tolist() == list("abcyx")
    assert scores["rank"].tolist() == [1, 2, 3, 1, 2]
    assert scores["rank_upper"].le([3, 3, 3, 2, 2]).all()
    assert scores.groupby("component")["score"].sum().tolist() == pytest.approx([0, 0], abs=1e-9)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("ID1,ID2,better_id a,b,a a,b,c", {}, 'row 3 has "c" under "better_id"'),
        ("ID1,ID2,better_id a,b,1", {}, 'row 2 has "1"'),
        ("left,right,winner 2,1,1 2,1,2 3,1,1 3,2,1", {}, 'row 5 has "1"'),
        ("ID1,ID2,better_id a,a,a", {}, "row 2 .* other sample too"),
        ("ID1,ID2,better_id a,,a", {}, 'row 2 has nothing under "ID2"'),
        ("ID1,ID2,better_id a,b,", {}, "no row with a verdict"),
        ("ID1,ID2,better_id", {}, "no row with a verdict"),
        ("left,right,winner x,y,left x,y,rigth x,y,left", {}, 'row 3 has "rigth"'),
        ("left,right,winner x,y,1 x,y,0", {}, "--first-wins"),
        ("first,second,first_wins a,b,2", {}, "--second-wins"),
        ("first,second,first_wins,second_wins a,b,-1,2", {}, "row 2 .* count"),
        ("first,second,first_wins,second_wins a,b,1.000,2", {}, "row 2 .* count"),
        ("first,second,first_wins,second_wins a,b,,2", {}, "row 2 .* Write 0"),
        ("first,second,first_wins,second_wins a,b,999999999,2", {}, "limit"),
        ("p,q,r a,b,a", {}, 'columns are "p", "q" and "r".*--first'),
        ("p,q,r a,b,a", {"first": "z"}, 'no column "z"'),
        ("p,q,r a,b,a", {"winner": "p", "loser": "p"}, "different columns"),
        ("winner,loser a,b", {"position": True}, "no position effect"),
        ("winner,loser a,b", {"method": "elo"}, "unknown"),
        ("winner,loser a,b b,c c,a top,a b,low", {"method": "mle"}, '"top" never lost.*"low" never beat'),
        ("ID1,ID2,better_id a,b,a a,b,b", {"method": "mle"}, "--no-position"),
    ],
)
def test_bad_tables_are_refused_with_the_place_and_the_fix(text, options, message):
    with pytest.raises(InputError, match=message):
        fit_scores(table(text), **options)


def test_the_command_prints_csv_and_keeps_the_summary_apart(tmp_path):
    path = tmp_path / "votes.csv"
    path.write_text("up;down\n007;b\n007;b\nb;007\n")
    app = typer.Typer()
    app.command()(score)
    result = CliRunner().invoke(app, [str(path), "--winner", "up", "--loser", "down", "--method", "mle"])
    printed = pd.read_csv(io.StringIO(result.stdout), dtype={"ID": str})
    assert list(printed)[:8] == ["ID", "score", "se", "lower", "upper", "rank", "comparisons", "wins"]
    assert (printed["ID"][0], printed["score"][0]) == ("007", pytest.approx(math.log(2) / 2, abs=1e-6))
    assert "3 judgments" in result.stderr and "SSR" in result.stderr


SAMPLES = pd.DataFrame({"ID": [f"{i:03}" for i in range(30)], "text": [f"text {i:03}" for i in range(30)]})


@pytest.mark.parametrize(
    ("options", "rows"), [({}, 180), ({"n_pairs": 38}, 40), ({"design": "all", "reversed_share": 0}, 435)]
)
def test_sampled_pairs_carry_their_own_texts(options, rows):
    pairs = sample_pairs(SAMPLES.set_axis(range(90, 60, -1)), **options)
    assert (list(pairs), len(pairs)) == (["ID1", "text1", "ID2", "text2"], rows)
    assert (pairs["text1"] == "text " + pairs["ID1"]).all() and (
        pairs["text2"] == "text " + pairs["ID2"]
    ).all()


def test_adaptive_rounds_by_hand_end_and_recover_the_order():
    rounds, judgments = [], None
    while len(pairs := sample_pairs(SAMPLES, "adaptive", judgments=judgments)):
        rounds.append(pairs.assign(better_id=pairs[["ID1", "ID2"]].min(axis=1)))
        judgments = pd.concat(rounds)
    assert (len(rounds), len(judgments.drop_duplicates())) == (4, 180)
    assert np.corrcoef(fit_scores(judgments)["ID"].astype(int), range(30))[0, 1] > 0.99


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (SAMPLES[:1], "Add samples"),
        (SAMPLES[["ID"]], 'no column "text"'),
        (SAMPLES.replace({"004": "002"}), '"002" is in rows 2 and 4'),
        (SAMPLES.replace({"text 003": None}), "text is empty in row 3"),
    ],
)
def test_bad_samples_are_refused(samples, message):
    with pytest.raises(InputError, match=message):
        sample_pairs(samples)
