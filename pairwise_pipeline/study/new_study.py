"""Starting a study folder from the user's samples."""

import json
from typing import Any

import pandas as pd
from upath import UPath

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.judge.prompts import TRAITS
from pairwise_pipeline.readers.columns import numeric_columns
from pairwise_pipeline.readers.documents import list_documents
from pairwise_pipeline.readers.files import listed, quoted
from pairwise_pipeline.readers.paths import address
from pairwise_pipeline.readers.samples import read_samples, source_digest
from pairwise_pipeline.study.settings import LimitSettings, PairSettings, check_name

STUDY_TOML = """\
# Relative paths start from this folder.

[samples]
{samples}

[trait]
# What the judge compares. For a trait of your own, replace preset with a name and a description.
preset = {trait}

[judge]
provider = {provider}  # "openai" reads OPENAI_API_KEY; "sandbox" is a free simulation
model = {model}

[pairs]
# More comparisons give steadier scores and cost more: requests = samples x this / 2.
comparisons_per_sample = {comparisons:g}

[limits]
budget_usd = {budget:g}  # spending stops here
"""
QUICK_POLLS = "poll_seconds = 1  # the simulation answers in seconds; remove this line for a real provider\n"


def create_study(
    folder: str, source: str, options: dict[str, Any], *, trait: str, provider: str, model: str
) -> list[str]:
    """Write study.toml, after every check has passed. `options` go to `read_samples`. Returns what to say."""
    study, data = address(folder).resolve(), address(source)
    check_name(study.name)
    if trait not in TRAITS:
        raise InputError(
            f"{quoted(trait)} is not a built-in trait. Set --trait to one of {listed(TRAITS, 50)}."
        )
    if not model.strip():
        raise InputError("--model is blank. Name a model, or leave the flag out.")
    try:
        if (study / "study.toml").exists():
            raise InputError(f"{folder} already has a study.toml. Edit that file, or choose another folder.")
        samples = read_samples(data, **options)
        data = data.resolve()
        in_place = data.protocol == study.protocol and data.is_relative_to(study)
        columns: dict[Any, Any] = {} if data.is_dir() else samples.attrs
        path = ("/".join(data.parts[len(study.parts) :]) or ".") if in_place else _copy(data, study)
        references = [] if samples.attrs["reference_column"] else numeric_columns(samples.iloc[:, 2:])
        settings = STUDY_TOML.format(
            samples=_samples_section({"path": path} | columns | _chosen(options), references),
            trait=_toml(trait),
            provider=_toml(provider),
            model=_toml(model),
            comparisons=PairSettings.model_fields["comparisons_per_sample"].default,
            budget=LimitSettings.model_fields["budget_usd"].default,
        )
        settings += QUICK_POLLS if provider == "sandbox" else ""
        (study / "study.toml").write_bytes(settings.encode())
    except OSError as error:
        raise InputError(
            f"The study cannot be written to {folder}: {error.strerror or error}. Choose another folder."
        ) from None
    lines = _findings(source, samples, columns, references)
    if not in_place:
        lines.append(
            f"Copied them to {UPath(folder) / path}. The study reads that copy, so make any edits there."
        )
    return [*lines, f"Wrote {UPath(folder) / 'study.toml'}: {trait}, judged by {model} on {provider}."]


def _chosen(options: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if not key.endswith("_column")}


def _copy(data: UPath, study: UPath) -> str:
    """Bring the samples into the study, so that it can be moved or shared whole."""
    target = study / ("samples" if data.is_dir() else data.name)
    if target.exists():
        if target.is_dir() != data.is_dir() or source_digest(target) != source_digest(data):
            raise InputError(
                f"{target} exists and differs from {data}. Move it away, or give it as --samples."
            )
    elif data.is_dir():
        documents = list_documents(data)  # First: the new study may itself lie in that folder.
        target.mkdir(parents=True)
        for document in documents:
            (target / document.name).write_bytes(document.read_bytes())
    else:
        study.mkdir(parents=True, exist_ok=True)
        target.write_bytes(data.read_bytes())
    return target.name


def _non_ascii_words(texts: pd.Series) -> list[str]:
    """No detector is always right about an encoding, but a person sees a wrong one at a glance."""
    words = " ".join(texts[~texts.str.isascii()].head(20)).split()
    return list(dict.fromkeys(word[:20] for word in words if not word[:20].isascii()))[:4]


def _toml(value: str | int) -> str:
    """JSON's strings and whole numbers are TOML's too, but for one control character."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _samples_section(values: dict[str, Any], references: list[str]) -> str:
    lines = [f"{key} = {_toml(value)}" for key, value in values.items() if value not in (None, "")]
    if references:
        lines.append("# If a column holds people's scores, remove its # to see how well the ranking agrees.")
        lines += [f"# reference_column = {_toml(column)}" for column in references[:10]]
    return "\n".join(lines)


def _findings(
    source: str, samples: pd.DataFrame, columns: dict[Any, Any], references: list[str]
) -> list[str]:
    lengths = samples["text"].str.len()
    lines = [
        f"Found {len(samples):,} samples in {source}.",
        f"  IDs:        {quoted(columns['id_column']) if columns else 'the file names'} "
        f"({listed(map(quoted, samples['ID']), 3)})",
        f"  Texts:      {quoted(columns['text_column']) if columns else 'the documents'} "
        f"({lengths.min():,} to {lengths.max():,} characters; the first is {quoted(samples['text'][0])})",
    ]
    if words := _non_ascii_words(samples["text"]):
        lines.append(f"  Letters:    {listed(map(quoted, words))}. If these look garbled, see --encoding.")
    if reference := samples.attrs["reference_column"]:
        lines.append(f"  Reference:  {quoted(reference)} ({samples[reference].count():,} scores)")
    elif references:
        lines.append(
            f"  Reference:  none chosen. Columns of numbers: {listed(map(quoted, references), 10)}. "
            "If one holds people's scores, name it in study.toml."
        )
    return lines
