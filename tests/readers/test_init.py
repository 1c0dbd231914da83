import shutil
import sys

import pandas as pd
import pytest
import typer
from typer.testing import CliRunner
from upath import UPath

from pairwise_pipeline.cli.init import init
from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.paths import shell_word
from pairwise_pipeline.readers.samples import read_samples
from pairwise_pipeline.study.new_study import create_study
from pairwise_pipeline.study.settings import load_settings

TABLE = "Student ID,Essay,mark\n007,At the café,3.5\n008,At home,2\n"


def run(folder, samples, *flags):
    app = typer.Typer()
    app.command()(init)
    arguments = [str(folder), "--samples", str(samples), *flags]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).output


def samples_of(study):
    options = load_settings(study).samples.model_dump(exclude={"audit_columns", "mask_names"})
    return read_samples(UPath(study) / options.pop("path"), **options)


def test_a_new_study_is_self_contained_and_only_suggests_a_reference(save, tmp_path):
    source, study = save(TABLE), tmp_path / "studies" / "essays"
    output = run(study, source)
    source.unlink()
    assert samples_of(study)["ID"].tolist() == ["007", "008"]
    assert load_settings(study).samples.reference_column is None
    assert '# reference_column = "mark"' in (study / "study.toml").read_text()
    for said in ("2 samples", "Copied", "café", f"pairwise estimate {study}"):
        assert said in output


def test_flags_and_odd_names_reach_the_settings_unchanged(save, tmp_path):
    header = 'The "mark" \\ 😀\n[judge]\x7f'
    source = save('x~y\nID~text~"' + header.replace('"', '""') + '"\na~One~1\nb~Two~2\n')
    flags = ["--delimiter", "~", "--header-row", "2", "--provider", "sandbox", "--trait", "organization"]
    run(tmp_path / "suggested", source, *flags)
    settings = load_settings(tmp_path / "suggested")
    assert (settings.judge.provider, settings.limits.poll_seconds) == ("sandbox", 1)
    run(tmp_path / "chosen", source, *flags, "--reference-column", header)
    assert samples_of(tmp_path / "chosen")[header].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("study", "path"),
    [("all", "essays"), ("all/essays", "."), ("other", "samples"), ("all/essays/s", "samples")],
)
def test_documents_inside_the_study_stay_and_others_are_copied(save, tmp_path, study, path):
    save("One", "all/essays/a.txt")
    run(tmp_path / study, save("Two", "all/essays/b.txt").parent)
    assert load_settings(tmp_path / study).samples.path == path
    moved = shutil.move(tmp_path / study, tmp_path / "moved")
    assert samples_of(moved)["text"].tolist() == ["One", "Two"]


def test_a_study_can_start_in_a_bucket(save):
    run("memory://init/essays", save(TABLE))
    assert len(samples_of("memory://init/essays")) == 2


@pytest.mark.parametrize(
    ("name", "content", "flags", "message"),
    [
        ("essays", TABLE.replace("008", "007"), [], "its own ID"),
        ("essays", TABLE, ["--trait", "charm"], "overall_quality"),
        ("-essays?", TABLE, [], "cannot name a study"),
    ],
)
def test_nothing_is_written_when_input_is_refused(save, tmp_path, name, content, flags, message):
    with pytest.raises(InputError, match=message):
        run(tmp_path / name, save(content), *flags)
    assert not (tmp_path / name).exists()


@pytest.mark.parametrize("name", ["study.toml", "samples.csv"])
def test_nothing_is_overwritten(save, name):
    existing = save("mine", f"essays/{name}")
    with pytest.raises(InputError, match=name):
        run(existing.parent, save(TABLE))
    assert [path.read_text() for path in existing.parent.iterdir()] == ["mine"]


def test_init_shows_the_extremes_and_what_it_skipped(save, tmp_path):
    for name, text in {"ida/e.txt": "Short", "jo/e.txt": "Rather longer", "ka/e.pages": "x"}.items():
        save(text, f"class/{name}")
    output = run(tmp_path / "essays", tmp_path / "class")
    for said in ("2 samples", '"ida", 5 characters', '"jo", 13 characters', "Skipped:    ka/e.pages"):
        assert said in output
    assert samples_of(tmp_path / "essays")["ID"].tolist() == ["ida", "jo"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")
@pytest.mark.parametrize("source", ["samples.csv", "class"])
def test_the_copy_is_for_its_owner_only(save, tmp_path, source):
    for name in ("samples.csv", "class/ida/e.txt", "class/jo/e.txt"):
        save(TABLE, name)
    run(study := tmp_path / "studies" / "essays", tmp_path / source)
    shared = [path.name for path in (study, *study.rglob("*")) if path.stat().st_mode & 0o077]
    assert set(shared) <= {"study.toml"}


def test_a_frame_and_further_tables_make_a_study(tmp_path):
    frame = pd.DataFrame({"who": ["007", "NA"], "essay": ['"One"\n=1', "Two"], "mark": [1 / 3, None]})
    tables = {"pairs": {"seed": 7}, "samples": {"reference_column": "mark"}, "judge": {"model": "gpt-4.1"}}
    choices = {"trait": "organization", "provider": "sandbox", "model": "gpt-5.6-luna"}
    with pytest.raises(InputError, match="Did you mean seed"):
        create_study(tmp_path / "essays", frame, {}, tables={"pairs": {"sead": 7}}, **choices)
    assert not (tmp_path / "essays").exists()
    create_study(tmp_path / "essays", frame, {}, tables=tables, **choices)
    settings, samples = load_settings(tmp_path / "essays"), samples_of(tmp_path / "essays")
    assert (settings.pairs.seed, settings.judge.model, settings.judge.provider) == (7, "gpt-4.1", "sandbox")
    assert samples.fillna(0).values.tolist() == [["007", '"One"\n=1', 1 / 3], ["NA", "Two", 0]]


@pytest.mark.parametrize(("path", "typed"), [(r"C:\x\y", r"C:\x\y"), (r"C:\Year 7", r'"C:\Year 7"')])
def test_a_path_is_shown_as_windows_takes_it(monkeypatch, path, typed):
    monkeypatch.setattr(sys, "platform", "win32")
    assert shell_word(path) == typed


def test_an_encoding_is_suggested_only_for_a_file_that_has_one(save, tmp_path):
    table = save(TABLE)
    pd.read_csv(table).to_parquet(tmp_path / "samples.parquet")
    assert "--encoding" in run(tmp_path / "plain", table)
    assert "--encoding" not in run(tmp_path / "typed", tmp_path / "samples.parquet")


def test_marks_that_are_labels_point_to_the_levels(save):
    with pytest.raises(InputError, match=r"levels under \[grades\]"):
        read_samples(save(TABLE.replace("3.5", "EXS")), reference_column="mark")
