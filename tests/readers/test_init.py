import shutil

import pytest
import typer
from typer.testing import CliRunner
from upath import UPath

from pairwise_pipeline.cli.init import init
from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.samples import read_samples
from pairwise_pipeline.study.settings import load_settings

TABLE = "Student ID,Essay,mark\n007,At the café,3.5\n008,At home,2\n"


def run(folder, samples, *flags):
    app = typer.Typer()
    app.command()(init)
    arguments = [str(folder), "--samples", str(samples), *flags]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).output


def samples_of(study):
    options = load_settings(study).samples.model_dump()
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
