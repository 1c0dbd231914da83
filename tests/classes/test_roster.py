"""Joining samples to a roster, and what its columns then do."""

import pandas as pd
import pytest
from upath import UPath

import pairwise_pipeline as pp
from pairwise_pipeline.study.pupils import read_pupils
from pairwise_pipeline.study.settings import load_settings
from simulation.lab import cli
from tests.classes.platforms import BODIES, CLASS, PLATFORMS, download, lab_at
from tests.grades.classes import LEVELS, pupils

QUICK = {
    "provider": "sandbox",
    "quiet": True,
    "sandbox": {"sigma": 5, "batch_seconds": 0},
    "limits": {"poll_seconds": 0.01},
}


def read(folder, samples, roster, **settings):
    study = pp.Study.create(folder / "study", samples, roster=roster, **QUICK, **settings)
    return read_pupils(UPath(study.folder), load_settings(study.folder))


def documents(folder, texts):
    (folder / "work").mkdir()
    for name, text in texts.items():
        (folder / "work" / f"{name}.txt").write_text(text, "utf-8")
    return folder / "work"


def joined(folder, names, roster):
    found = read(
        folder, documents(folder, {name: f"Text {n}" for n, name in enumerate(names)}), pd.DataFrame(roster)
    )
    return found.samples.set_index("ID")["key"].reindex(names).tolist(), " ".join(found.notes)


@pytest.mark.parametrize("platform", PLATFORMS)
def test_each_platforms_work_finds_its_pupil_and_namesakes_are_never_guessed(tmp_path, platform):
    found = read(tmp_path, *download(tmp_path, platform)[:2])
    for pupil in CLASS[:-1]:
        [label] = found.samples["pupil"][
            found.samples["text"].str.contains(BODIES[pupil.number], regex=False)
        ]
        if pupil.surname != "Adeyemi":
            assert label in (f"{pupil.given} {pupil.surname}", f"{pupil.surname}, {pupil.given}")
        else:
            assert (
                label.endswith((f"{pupil.number})", f"({pupil.user})"))
                if platform != "Brightspace"
                else not label
            )
    assert "Kowalczyk" in found.notes[platform == "Brightspace"] and "Test" not in str(found.notes)
    assert ("Namesakes" in str(found.notes)) == (platform == "Brightspace")


def test_files_that_are_named_by_hand_join_by_the_whole_name(tmp_path):
    roster = {
        "Name": ["Ana María Costa", "Lee, James", "Bo Ek", "Bo Ek", "Ida Jo Lund"],
        "key": list("abcde"),
    }
    names = ["costa_ana_maria essay", "James Lee", "Bo Ek", "Ida Lund", "Ana Maria Silva", "Ida"]
    keys, notes = joined(tmp_path, names, roster)
    assert keys == ["a", "b", "", "e", "", ""]
    assert '"Ana Maria Silva" and "Ida"' in notes and 'pupils in roster.parquet (1): "Bo Ek"' in notes


def test_a_title_or_a_longer_name_does_not_give_a_file_to_a_classmate(tmp_path):
    names = ["Ann Lee", "Jack White", "Victor Hugo", "Zara Ali", "James Taylor", "Taylor James", "Bo Ek"]
    doubtful = ["Ann Lee-Jones", "Isla - Jack and the White Whale", "Zara - Victor Hugo essay"]
    doubtful += ["Taylor, James", "James_Taylor", "Bo Ek and Ann Lee"]
    clear = ["Essay 1 - Bo Ek FINAL", "bo-ek-essay", "My trip - Ek, Bo (2)", "Bo Ek-Draft", "bo.ek@ann.lee"]
    keys, _ = joined(tmp_path, doubtful + clear, {"Name": names, "key": list("abcdefg")})
    assert keys == [""] * len(doubtful) + ["g"] * len(clear)


def test_a_second_file_from_one_moodle_pupil_holds_nobody_up(tmp_path):
    for name in ("Bo Ek_1_{}/essay.txt", "Bo Ek_1_{}/sources.txt", "Ida Lund_2_{}/essay.txt"):
        (file := tmp_path / "work" / name.format("assignsubmission_file")).parent.mkdir(0o700, True, True)
        file.write_text(f"Text {len(name)}")
    roster = pd.DataFrame({"Identifier": ["Participant 2", "Participant 1"], "key": ["ida", "bo"]})
    found = read(tmp_path, tmp_path / "work", roster)
    assert found.samples["key"].tolist() == ["bo", "bo", "ida"] and found.samples["ID"][2] == "Ida Lund_2"
    assert '"Bo Ek_1" has several documents' in found.about["notes"][0]


def test_next_terms_study_takes_neither_last_terms_marks_nor_their_column(tmp_path):
    table, people = pupils(6), pd.DataFrame({"winner": ["a"], "loser": ["b"]})
    table["ID"] = list("abcdef")
    marks = {"reference_column": "mark", "levels": LEVELS, "grade_column": "Essay", "people": people}
    roster = table[["ID", "mark"]].assign(Essay="")
    old = pp.Study.create(tmp_path / "old", table[["ID", "text"]], roster=roster, **marks, **QUICK)
    new = pp.Study.create(tmp_path / "new", table[["ID"]].assign(text=table["text"] + "!"), like=old)
    found = load_settings(new.folder)
    assert found.roster.path and found.grades.levels == LEVELS
    assert not (found.samples.reference_column or found.roster.grade_column or found.people.path)


def test_a_schools_own_numbers_are_not_taken_for_the_platforms(tmp_path):
    roster = {"ID": [1002, 1001], "Student": ["Ek, Bo", "Lund, Ida"], "key": ["bo", "ida"]}
    assert joined(tmp_path, ["ekbo_1001_555_a", "lundida_1002_556_a"], roster)[0] == ["bo", "ida"]


def test_an_unknown_id_does_not_fall_back_on_a_namesake(tmp_path):
    roster = {"Student": ["Ek, Bo", "Lund, Ida"], "ID": [1001, 1002], "key": ["bo", "ida"]}
    assert joined(tmp_path, ["ekbo_1001_555_a", "lundida_7777_556_a"], roster)[0] == ["bo", ""]


@pytest.mark.parametrize(
    "names", [{"Uczeń": ["Bo Ek", "Ida Lund"]}, {"Imię": ["Bo", "Ida"], "Nazwisko": ["Ek", "Lund"]}]
)
def test_names_are_found_under_headers_in_any_language(tmp_path, names):
    roster = pd.DataFrame({**names, "Klasa": "7 B"})
    found = read(tmp_path, documents(tmp_path, {"Bo Ek": "One.", "Ida Lund": "Two."}), roster)
    assert found.known[-2:] == ["Bo Ek", "Ida Lund"]


@pytest.mark.parametrize(
    ("roster", "settings", "said"),
    [
        ({"ID": ["x", "y"]}, {}, "No sample belongs to a row"),
        ({"one": ["a", "b"], "two": ["b", "a"]}, {}, 'each of "one" and "two"'),
        (
            {"ID": ["a", "b"], "mark": ["3", "good"]},
            {"reference_column": "mark"},
            r'row 2 \(for b\) has "good"',
        ),
        ({"ID": ["a", "b"], "mark": [1, 2]}, {"reference_column": "marc"}, 'roster.* are "ID" and "mark"'),
        ({"ID": ["a", "z"], "set": [1, 2]}, {"group_column": "set"}, 'no "set" for 1 sample'),
        ({"ID": ["a", "b"], "Essay": ""}, {"grade_column": "Esay"}, 'no column "Esay"'),
    ],
)
def test_a_roster_that_leaves_a_doubt_is_refused(tmp_path, roster, settings, said):
    pd.DataFrame(roster).to_parquet(tmp_path / "roster.parquet")
    with pytest.raises(pp.InputError, match=said):
        read(
            tmp_path, documents(tmp_path, {"a": "One.", "b": "Two."}), tmp_path / "roster.parquet", **settings
        )
    assert not (tmp_path / "study").exists()


def test_documents_get_marks_groups_and_an_audit_from_the_roster(tmp_path):
    table = pupils(48).assign(set=["North", "South"] * 24, home=["Farm"] * 24 + ["Town"] * 24)
    work = documents(tmp_path, dict(zip(table["ID"], table["text"], strict=True)))
    roster = table[["mark", "set", "home", "ID"]][::-1]
    columns = {"reference_column": "mark", "group_column": "set", "audit_columns": ["home"]}
    study = pp.Study.create(tmp_path / "study", work, roster=roster, levels=LEVELS, **columns, **QUICK)
    lab_at(study.folder).finish()
    scores = study.scores.set_index("ID").loc[table["ID"]]
    assert scores["final_grade"].tolist() == table["mark"].tolist() and scores["grade"].notna().all()
    assert scores.groupby("component")["set"].nunique().tolist() == [1, 1]
    assert set(study.audit["level"].dropna()) == {"Farm", "Town"}
    assert pd.read_csv(study.gradebook).eval("mark == final_grade").all()


def test_the_rosters_id_matches_pupils_across_terms_and_old_texts_lose_their_names(tmp_path):
    names = [f"{given} Lund{letter}" for given in ("Bo", "Ida") for letter in "abcdefgh"]
    roster, labs = pd.DataFrame({"Student": names, "ID": range(1000, 1016)}), {}
    for term, more in (
        ("autumn", {"mask_names": False}),
        ("spring", {"scale": {"anchor": "../autumn", "match_column": "ID"}}),
    ):
        (tmp_path / "in" / term).mkdir(parents=True)
        files = [f"{name.replace(' ', '').lower()}_{1000 + n}_555_{term}" for n, name in enumerate(names)]
        texts = [
            f"{text} So says {name}." for text, name in zip(pupils(16, term)["text"], names, strict=True)
        ]
        work = documents(tmp_path / "in" / term, dict(zip(files, texts, strict=True)))
        labs[term] = lab_at(pp.Study.create(tmp_path / term, work, roster=roster, **more, **QUICK).folder)
        labs[term].finish()
    autumn, spring = (lab.table("scores").set_index("pupil").loc[names] for lab in labs.values())
    assert spring["previous_score"].tolist() == autumn["score"].tolist()
    with labs["spring"].open() as study:
        sent = study.ledger.samples.texts(range(1, 33)).values()
    assert len(sent) == 32 and all(text.endswith("So says [name].") for text in sent)


def test_init_says_what_it_joined_and_who_handed_in_nothing(tmp_path):
    work, roster, _ = download(tmp_path, "Canvas")
    code, out, _ = cli("init", tmp_path / "s", "--samples", work, "--roster", roster, "--levels", "0-20")
    assert (
        code == 0 and '8 matched, by "ID"' in out and '"Kowalczyk, Łucja"' in out and '"Essay 1 (32)"' in out
    )
    assert load_settings(tmp_path / "s").grades.levels == list(range(21))
    assert "9 replaced" in cli("estimate", tmp_path / "s").out
