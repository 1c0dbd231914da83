"""Starting a study folder from the user's samples."""

import io
import os
import tomllib
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow.parquet as pq
import tomlkit
from upath import UPath

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.judge.prompts import TEMPLATES
from pairwise_pipeline.readers.documents.folders import PEOPLE, STUDY_FILES, holds_documents, list_files
from pairwise_pipeline.readers.files import AnyPath
from pairwise_pipeline.readers.paths import address
from pairwise_pipeline.readers.samples import FRAME, source_digest
from pairwise_pipeline.readers.tables.columns import numeric_columns
from pairwise_pipeline.readers.tables.formats import frame_table
from pairwise_pipeline.study.answers import answer_files
from pairwise_pipeline.study.findings import findings
from pairwise_pipeline.study.new_settings import Tables, new_settings
from pairwise_pipeline.study.pupils import read_pupils
from pairwise_pipeline.study.settings import (
    check_name,
    load_settings,
    parse_settings,
    read_text,
)
from pairwise_pipeline.study.toml_text import toml_text

# What each new file is to hold, or be a copy of.
Copies = dict[UPath, bytes | UPath]
# The tables that name a file or another study, with the key that does so. Python can pass the thing itself.
PATH_KEYS = {"roster": "path", "people": "path", "pairs": "path", "scale": "anchor"}

COMMENTS = {
    "samples.path": "Relative paths start from this folder.",
    "roster.path": "To bring the class list up to date, save a new export over this file.",
    "grades.levels": "Lowest first.",
    "trait.preset": "What the judge compares. For a trait of your own, replace preset with a name and a "
    "description.",
    "judge.provider": '"sandbox" is a free simulation. A real provider reads its key from the environment.',
    "judge.reasoning": "Reasoning is paid for as output, so less of it costs less.",
    "judge.logprobs": "The scores use how sure the judge was. To use reasoning, remove this line.",
    "pairs.comparisons_per_sample": "The most that is asked: requests = samples x this / 2.",
    "pairs.target_reliability": "The study stops once its scores are this reliable. Remove the line to make "
    "every comparison.",
    "limits.budget_usd": "Spending stops here.",
}
QUICK_POLLS = "The simulation answers in seconds. Remove this setting for a real provider."
FRAME_FILE = "samples.parquet"


def create_study(
    folder: AnyPath,
    source: AnyPath | pd.DataFrame | None,
    options: dict[str, Any],
    *,
    like: AnyPath | None = None,
    tables: Mapping[str, Mapping[str, Any]] | None = None,
    exist_ok: bool = False,
    trait: str | None = None,
    provider: str | None = None,
    model: str | None = None,
    template: str | None = None,
    roster: AnyPath | pd.DataFrame | None = None,
    grade_column: str | None = None,
    levels: Sequence[Any] | None = None,
) -> list[str]:
    """Write study.toml and copy in the files that it names, after every check has passed.

    `options` are keys of [samples], and `tables` are tables of study.toml. They are laid over the defaults,
    or over the settings of the study `like`.
    With `exist_ok`, a study that is already exactly this one is left as it is. Returns what to say.
    """
    study = address(folder).resolve()
    check_name(study.name)
    samples_table = {key: value for key, value in options.items() if value != ""}
    if source is not None:
        samples_table["path"] = FRAME_FILE if isinstance(source, pd.DataFrame) else str(source)
    chosen: Tables = {
        "samples": samples_table,
        "trait": {"preset": trait},
        "judge": {"provider": provider, "model": model, "template": template},
    }
    chosen["roster"] = {"path": roster, "grade_column": grade_column}
    chosen["grades"] = {"levels": None if levels is None else list(levels)}
    (chosen, frames), (tables, more) = _without_frames(chosen), _without_frames(tables or {})
    settings, notes = new_settings(like, chosen, tables)
    frames |= more
    if source is None:
        source = settings["samples"]["path"]
    data = source if isinstance(source, pd.DataFrame) else address(source)
    file = study / "study.toml"
    taken = InputError(f"{folder} already has a study.toml. Edit that file, or choose another folder.")
    try:
        if file.exists() and not exist_ok:
            raise taken
        listing: pd.DataFrame | UPath | None = frames.get("roster")
        if listing is None and (named := settings.get("roster", {}).get("path")):
            listing = _find(named, study)
        loaded = parse_settings(tomllib.loads(toml_text(settings)))
        pupils = read_pupils(study, loaded, data, listing)
        samples, about = pupils.samples, pupils.about
        is_table = isinstance(data, pd.DataFrame) or not holds_documents(data)
        path, copies = _bring_in(data, study)
        settings["samples"]["path"], copied = path, bool(copies)
        _bring_in_others(settings, study, copies, frames)
        if like and "path" not in samples_table and loaded.trait == load_settings(like).trait:
            saved = answer_files(address(like)).items()
            copies |= {new: data for path, data in saved if not (new := study / PEOPLE / path.name).exists()}
        if pupils.roster and pupils.roster.grade_column:
            settings["roster"]["grade_column"] = pupils.roster.grade_column
        if is_table:
            settings["samples"] |= {key: about[key] for key in ("id_column", "text_column")}
        references = (
            [] if about["reference_column"] or pupils.roster else numeric_columns(samples.iloc[:, 2:])
        )
        comments = COMMENTS | {"samples": _reference_hint(references)}
        if settings["judge"]["provider"] == "sandbox":
            comments["limits.poll_seconds"] = QUICK_POLLS
        text = toml_text(settings, comments)
        if file.exists():
            if copies or tomllib.loads(read_text(file)) != tomllib.loads(text):
                raise taken
            return []
        _write_private(study, copies)
        file.write_bytes(text.encode())
    except tomllib.TOMLDecodeError:
        raise taken from None
    except OSError as error:
        raise InputError(
            f"The study cannot be written to {folder}: {error.strerror or error}. Choose another folder."
        ) from None
    lines = findings(FRAME if isinstance(source, pd.DataFrame) else source, pupils, is_table, references)
    if copied:
        lines.append(
            f"Copied them to {UPath(folder) / path}. The study reads that copy, so make any edits there."
        )
    judge, what = settings["judge"], settings["trait"].get("name") or settings["trait"]["preset"]
    where = judge.get("base_url") or judge["provider"]
    return [
        *lines,
        f"Wrote {UPath(folder) / 'study.toml'}: {what}, judged by {judge['model']} on {where}.",
        *notes,
    ]


def _without_frames(tables: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """Paths as text, and a file's name in place of a DataFrame. The DataFrames are returned by table."""
    plain, frames = dict(tables), {}
    for table, key in PATH_KEYS.items():
        if isinstance(values := tables.get(table), Mapping) and (named := values.get(key)) is not None:
            if isinstance(named, pd.DataFrame):
                frames[table], named = named, f"{table}.parquet"
            plain[table] = {**({"design": "file"} if table == "pairs" else {}), **values, key: str(named)}
    return plain, frames


def _bring_in(data: UPath | pd.DataFrame, study: UPath, name: str = FRAME_FILE) -> tuple[str, Copies]:
    """The path within the study, and what must be copied there so that the study can be moved whole."""
    if isinstance(data, pd.DataFrame):
        table, target = frame_table(FRAME, data), study / name
        # Whole numbers keep their type, so that such IDs come back as they were given.
        types = {
            str(header): kind for header, kind in (*data.dtypes.items(), (data.index.name, data.index.dtype))
        }
        for at, header in enumerate(table.column_names):
            if str(types.get(header)).lower() in ("int64", "int32") and "" not in table[at].to_pylist():
                table = table.set_column(at, header, table[at].cast("int64"))
        if not target.exists():
            pq.write_table(table, buffer := io.BytesIO())
            return name, {target: buffer.getvalue()}
        if not _holds(target, table):
            raise InputError(
                f"{target} exists and differs from {FRAME}. Choose another folder or, to change that "
                "study's table, save the new ones over the file with to_parquet."
            )
        return name, {}
    data = data.resolve()
    if data.protocol == study.protocol and data.is_relative_to(study):
        return "/".join(data.parts[len(study.parts) :]) or ".", {}
    target = study / ("samples" if data.is_dir() else data.name)
    if target.exists():
        if target.is_dir() != data.is_dir() or source_digest(target) != source_digest(data):
            raise InputError(f"{target} exists and differs from {data}. Move it away, or name it instead.")
        return target.name, {}
    if data.is_dir():
        return target.name, {target / name: document for name, document in list_files(data).items()}
    return target.name, {target: data}


def _holds(file: UPath, table: Any) -> bool:
    try:
        return bool(pq.ParquetFile(io.BytesIO(file.read_bytes())).read().cast(table.schema).equals(table))
    except ValueError:
        return False


def _bring_in_others(settings: Tables, study: UPath, copies: Copies, frames: dict[str, pd.DataFrame]) -> None:
    """Add the other files that the settings name to `copies`, and name them as the study will find them."""
    for table, key in STUDY_FILES:
        named = settings.get(table, {}).get(key)
        if named and not (key == "template" and named in TEMPLATES):
            data = frames[table] if table in frames else _find(named, study)
            settings[table][key], more = _bring_in(data, study, named)
            if any(copies.get(target, source) != source for target, source in more.items()):
                raise InputError(f"Two of the study's files are called {settings[table][key]}. Rename one.")
            copies |= more
    if anchor := settings.get("scale", {}).get("anchor"):
        other = _find(anchor, study)
        settings["scale"]["anchor"] = f"../{other.name}" if other.parent == study.parent else str(other)


def _find(named: str, study: UPath) -> UPath:
    """A path in a table starts from the study's folder, as in study.toml, or else from the current one."""
    for path in ((study / address(named)).resolve(), address(named).resolve()):
        if path.exists():
            return path
    raise InputError(f"{named}: there is no such file or folder. Check the path.")


def _write_private(study: UPath, copies: Copies) -> None:
    """Samples are often children's work. A bucket has its own rules of access."""
    study.mkdir(0o700, parents=True, exist_ok=True)
    for file, source in copies.items():
        for folder in reversed(file.parents[: len(file.parts) - len(study.parts) - 1]):
            folder.mkdir(0o700, exist_ok=True)
        if file.protocol in ("", "file", "local"):
            os.close(os.open(file.path, os.O_CREAT | os.O_WRONLY, 0o600))
        file.write_bytes(source if isinstance(source, bytes) else source.read_bytes())


def _reference_hint(references: list[str]) -> str:
    if not references:
        return ""
    lines = [f"reference_column = {tomlkit.string(column).as_string()}" for column in references[:10]]
    return "\n".join(
        ["If a column holds people's scores, remove its # to see how well the ranking agrees.", *lines]
    )
