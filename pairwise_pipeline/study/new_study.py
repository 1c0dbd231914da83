"""Starting a study folder from the user's samples."""

import inspect
import io
import os
import tempfile
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet as pq
import tomlkit
from upath import UPath

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.judge.prompts import TRAITS
from pairwise_pipeline.readers.columns import numeric_columns
from pairwise_pipeline.readers.documents import holds_documents, list_documents
from pairwise_pipeline.readers.files import AnyPath, listed, printable, quoted
from pairwise_pipeline.readers.formats import frame_table
from pairwise_pipeline.readers.paths import address
from pairwise_pipeline.readers.samples import FRAME, read_samples, source_digest
from pairwise_pipeline.study.settings import LimitSettings, PairSettings, check_name, load_settings
from pairwise_pipeline.study.toml_text import toml_text

Tables = dict[str, dict[str, Any]]

COMMENTS = {
    "samples.path": "Relative paths start from this folder.",
    "trait.preset": "What the judge compares. For a trait of your own, replace preset with a name and a "
    "description.",
    "judge.provider": '"sandbox" is a free simulation. A real provider reads its key from the environment.',
    "pairs.comparisons_per_sample": "More comparisons give steadier scores and cost more: "
    "requests = samples x this / 2.",
    "limits.budget_usd": "Spending stops here.",
}
QUICK_POLLS = "The simulation answers in seconds. Remove this setting for a real provider."
FRAME_FILE = "samples.parquet"
NAMES_SHOWN = 30


def create_study(
    folder: AnyPath,
    source: AnyPath | pd.DataFrame,
    options: dict[str, Any],
    *,
    trait: str,
    provider: str,
    model: str,
    tables: Mapping[str, Mapping[str, Any]] | None = None,
) -> list[str]:
    """Write study.toml, after every check has passed. Returns what to say.

    `options` are keys of [samples]. `tables` are tables of study.toml, laid over the defaults key by key.
    """
    study = address(folder).resolve()
    check_name(study.name)
    settings = _settings(options, trait, provider, model, tables or {})
    data = source if isinstance(source, pd.DataFrame) else address(source)
    try:
        if (study / "study.toml").exists():
            raise InputError(f"{folder} already has a study.toml. Edit that file, or choose another folder.")
        samples = _read(data, settings)
        is_table = isinstance(data, pd.DataFrame) or not holds_documents(data)
        path, copied = _bring_in(data, study)
        settings["samples"]["path"] = path
        if is_table:
            settings["samples"] |= {key: samples.attrs[key] for key in ("id_column", "text_column")}
        references = [] if samples.attrs["reference_column"] else numeric_columns(samples.iloc[:, 2:])
        comments = COMMENTS | {"samples": _reference_hint(references)}
        if settings["judge"]["provider"] == "sandbox":
            comments["limits.poll_seconds"] = QUICK_POLLS
        (study / "study.toml").write_bytes(toml_text(settings, comments).encode())
    except OSError as error:
        raise InputError(
            f"The study cannot be written to {folder}: {error.strerror or error}. Choose another folder."
        ) from None
    lines = _findings(FRAME if isinstance(source, pd.DataFrame) else source, samples, is_table, references)
    if copied:
        lines.append(
            f"Copied them to {UPath(folder) / path}. The study reads that copy, so make any edits there."
        )
    judge, what = settings["judge"], settings["trait"].get("name") or settings["trait"]["preset"]
    wrote = (
        f"Wrote {UPath(folder) / 'study.toml'}: {what}, judged by {judge['model']} on {judge['provider']}."
    )
    return [*lines, wrote]


def _settings(
    options: dict[str, Any], trait: str, provider: str, model: str, tables: Mapping[str, Mapping[str, Any]]
) -> Tables:
    """The tables of study.toml, checked, but for where the samples will lie."""
    if trait not in TRAITS:
        raise InputError(
            f"{quoted(trait)} is not a built-in trait. Set --trait to one of {listed(TRAITS, 50)}."
        )
    if not model.strip():
        raise InputError("--model is blank. Name a model, or leave the flag out.")
    settings: Tables = {
        "samples": {"path": "."} | {key: value for key, value in options.items() if value != ""},
        "trait": {"preset": trait},
        "judge": {"provider": provider, "model": model},
        "pairs": {"comparisons_per_sample": PairSettings.model_fields["comparisons_per_sample"].default},
        "limits": {"budget_usd": LimitSettings.model_fields["budget_usd"].default},
    }
    for name, values in tables.items():
        if not isinstance(values, Mapping):
            raise InputError(f"{name} stands for a table of study.toml. Give it as a dict of settings.")
        settings[name] = settings.get(name, {}) | dict(values)
    if settings["trait"].keys() >= {"name", "description"}:
        settings["trait"]["preset"] = None
    if settings["judge"]["provider"] == "sandbox":
        settings["limits"].setdefault("poll_seconds", 1)
    try:
        text = toml_text(settings)
    except (TypeError, ValueError) as error:
        raise InputError(f"study.toml takes text, numbers, True, False and lists of them: {error}.") from None
    # Loaded as the study will load it, so that a study is never left with settings that it refuses.
    with tempfile.TemporaryDirectory() as trial:
        Path(trial, "study.toml").write_bytes(text.encode())
        load_settings(trial)
    return settings


def _read(data: UPath | pd.DataFrame, settings: Tables) -> pd.DataFrame:
    """The samples as the study will read them."""
    known = inspect.signature(read_samples).parameters.keys() - {"path"}
    return read_samples(
        data,
        **{key: value for key, value in settings["samples"].items() if key in known},
        allow_empty=bool(settings["samples"].get("group_column")),
        levels=settings.get("grades", {}).get("levels"),
    )


def _bring_in(data: UPath | pd.DataFrame, study: UPath) -> tuple[str, bool]:
    """The samples' path within the study, and whether they were copied so that it can be moved whole."""
    if isinstance(data, pd.DataFrame):
        pq.write_table(frame_table(FRAME, data), buffer := io.BytesIO())
        target = study / FRAME_FILE
        if target.exists() and target.read_bytes() != buffer.getvalue():
            raise InputError(f"{target} exists and differs from {FRAME}. Move it away.")
        _write_private(target, buffer.getvalue())
        return FRAME_FILE, True
    data = data.resolve()
    if data.protocol == study.protocol and data.is_relative_to(study):
        return "/".join(data.parts[len(study.parts) :]) or ".", False
    target = study / ("samples" if data.is_dir() else data.name)
    if target.exists():
        if target.is_dir() != data.is_dir() or source_digest(target) != source_digest(data):
            raise InputError(
                f"{target} exists and differs from {data}. Move it away, or give it as --samples."
            )
    elif data.is_dir():
        documents = list_documents(data)  # First: the new study may itself lie in that folder.
        study.mkdir(0o700, parents=True, exist_ok=True)
        target.mkdir(0o700)
        for name, document in documents.items():
            _write_private(target / name, document.read_bytes())
    else:
        _write_private(target, data.read_bytes())
    return target.name, True


def _write_private(file: UPath, content: bytes) -> None:
    """Samples are often children's work. A bucket has its own rules of access."""
    file.parent.mkdir(0o700, parents=True, exist_ok=True)
    if file.protocol in ("", "file", "local"):
        os.close(os.open(file.path, os.O_CREAT | os.O_WRONLY, 0o600))
    file.write_bytes(content)


def _reference_hint(references: list[str]) -> str:
    if not references:
        return ""
    lines = [f"reference_column = {tomlkit.string(column).as_string()}" for column in references[:10]]
    return "\n".join(
        ["If a column holds people's scores, remove its # to see how well the ranking agrees.", *lines]
    )


def _non_ascii_words(texts: pd.Series) -> list[str]:
    """No detector is always right about an encoding, but a person sees a wrong one at a glance."""
    words = " ".join(texts[~texts.str.isascii()].head(20)).split()
    return list(dict.fromkeys(word[:20] for word in words if not word[:20].isascii()))[:4]


def _findings(source: object, samples: pd.DataFrame, is_table: bool, references: list[str]) -> list[str]:
    about, lengths = samples.attrs, samples["text"].str.len()
    lines = [
        f"Found {len(samples):,} samples in {source}.",
        f"  IDs:        {quoted(about['id_column']) if is_table else 'the names of the files or folders'} "
        f"({listed(map(quoted, samples['ID']), 3)})",
        f"  Texts:      {quoted(about['text_column']) if is_table else 'the documents'}",
    ]
    for label, at in (("Shortest:", int(lengths.argmin())), ("Longest:", int(lengths.argmax()))):
        name, text = quoted(samples["ID"][at]), quoted(samples["text"][at])
        lines.append(f"  {label:<12}{name}, {lengths[at]:,} characters: {text}")
    if words := _non_ascii_words(samples["text"]):
        lines.append(f"  Letters:    {listed(map(quoted, words))}. If these look garbled, see --encoding.")
    if reference := about["reference_column"]:
        lines.append(f"  Reference:  {quoted(reference)} ({samples[reference].count():,} scores)")
    elif references:
        lines.append(
            f"  Reference:  none chosen. Columns of numbers: {listed(map(quoted, references), 10)}. "
            "If one holds people's scores, name it in study.toml."
        )
    places = defaultdict(list)
    for place, reason in about["skipped"].items():
        places[reason].append(place)
    lines += [f"  Skipped:    {listed(names, NAMES_SHOWN)}: {reason}." for reason, names in places.items()]
    return [printable(line) for line in (*lines, *(f"  Check:      {note}" for note in about["notes"]))]
