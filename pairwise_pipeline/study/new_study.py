"""Starting a study folder from the user's samples."""

import inspect
import io
import os
import time
import tomllib
from collections import defaultdict
from collections.abc import Mapping
from datetime import date
from typing import Any

import pandas as pd
import pyarrow.parquet as pq
import tomlkit
from upath import UPath

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.judge.prices import Prices
from pairwise_pipeline.judge.prompts import TEMPLATES, TRAITS
from pairwise_pipeline.providers import DEFAULT_MODEL, dialect_for, economical, provider_of
from pairwise_pipeline.readers.documents.folders import holds_documents, list_files
from pairwise_pipeline.readers.files import AnyPath, printable, quoted
from pairwise_pipeline.readers.paths import address
from pairwise_pipeline.readers.samples import FRAME, read_samples, source_digest
from pairwise_pipeline.readers.tables.columns import numeric_columns
from pairwise_pipeline.readers.tables.formats import frame_table
from pairwise_pipeline.readers.tables.table import PARQUET, WORKBOOKS
from pairwise_pipeline.study.settings import (
    LimitSettings,
    PairSettings,
    check_name,
    load_settings,
    parse_settings,
    read_text,
)
from pairwise_pipeline.study.template import read_template
from pairwise_pipeline.study.toml_text import toml_text
from pairwise_pipeline.wording import listed

Tables = dict[str, dict[str, Any]]
# What each new file is to hold, or be a copy of.
Copies = dict[UPath, bytes | UPath]

NAMED_FILES = (("samples", "path"), ("judge", "template"), ("pairs", "path"), ("people", "path"))
# The keys of [judge] that still hold for another model, and those that hold only on the same server.
_FOR_ANY_MODEL = ("template", "structured_output", "request_id_prefix", "keep_provider_files")
_FOR_THE_SERVER = ("provider", "base_url", "api_key_env", "route", "store")
_TARGET_RELIABILITY = 0.95
_DEFAULTS: Tables = {
    "samples": {"path": None},
    "trait": {"preset": "overall_quality"},
    "judge": {},
    "pairs": {"comparisons_per_sample": PairSettings().comparisons_per_sample},
    "limits": {"budget_usd": LimitSettings().budget_usd},
}

COMMENTS = {
    "samples.path": "Relative paths start from this folder.",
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
NAMES_SHOWN = 30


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
    chosen = {
        "samples": samples_table,
        "trait": {"preset": trait},
        "judge": {"provider": provider, "model": model, "template": template},
    }
    tables, frames = _without_frames(tables or {})
    settings, notes = _new_settings(like, chosen, tables)
    if source is None:
        source = settings["samples"]["path"]
    data = source if isinstance(source, pd.DataFrame) else address(source)
    file = study / "study.toml"
    taken = InputError(f"{folder} already has a study.toml. Edit that file, or choose another folder.")
    try:
        if file.exists() and not exist_ok:
            raise taken
        samples = _read(data, settings)
        is_table = isinstance(data, pd.DataFrame) or not holds_documents(data)
        path, copies = _bring_in(data, study)
        settings["samples"]["path"], copied = path, bool(copies)
        _bring_in_others(settings, study, copies, frames)
        if is_table:
            settings["samples"] |= {key: samples.attrs[key] for key in ("id_column", "text_column")}
        references = [] if samples.attrs["reference_column"] else numeric_columns(samples.iloc[:, 2:])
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
    lines = _findings(FRAME if isinstance(source, pd.DataFrame) else source, samples, is_table, references)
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
    for table, key in (("people", "path"), ("pairs", "path"), ("scale", "anchor")):
        if isinstance(values := tables.get(table), Mapping) and (named := values.get(key)) is not None:
            if isinstance(named, pd.DataFrame):
                frames[table], named = named, f"{table}.parquet"
            plain[table] = {**({"design": "file"} if table == "pairs" else {}), **values, key: str(named)}
    return plain, frames


def _new_settings(like: AnyPath | None, *layers: Mapping[str, Mapping[str, Any]]) -> tuple[Tables, list[str]]:
    """The defaults or a sibling's settings, with the choices laid over them, and what to say of them.

    They are checked, and their paths are as this process finds them.
    """
    chosen: Tables = {"samples": {}, "trait": {}, "judge": {}}
    for layer in layers:
        for name, values in layer.items():
            if not isinstance(values, Mapping):
                raise InputError(
                    f"{name} is not a key of [samples]. Give any other setting in a dict named after its "
                    'table of study.toml, such as limits={"budget_usd": 5}.'
                )
            chosen[name] = chosen.get(name, {}) | {k: v for k, v in values.items() if v is not None}
    if (preset := chosen["trait"].get("preset")) is not None and preset not in TRAITS:
        raise InputError(f"{quoted(preset)} is not a built-in trait. Choose one of {listed(TRAITS, 50)}.")
    if not (like or "path" in chosen["samples"]):
        raise InputError("Name the samples with --samples PATH, or a study that has them with --like OTHER.")

    base = _sibling(like) if like else _DEFAULTS
    settings = {name: base.get(name, {}) | chosen.get(name, {}) for name in base | chosen}
    if preset or chosen["trait"].keys() >= {"name", "description"}:
        kept = {k: v for k, v in base["trait"].items() if k not in ("preset", "name", "description")}
        settings["trait"] = kept | chosen["trait"]
    settings["judge"] = _judge(base["judge"], chosen["judge"])
    # A caller that states a design gets that design.
    if not like and not chosen.get("pairs", {}).keys() & {"design", "comparisons_per_sample", "rounds"}:
        settings["pairs"].setdefault("target_reliability", _TARGET_RELIABILITY)
    if settings["judge"]["provider"] == "sandbox":
        settings.setdefault("limits", {}).setdefault("poll_seconds", 1)
    notes = _drop_what_no_longer_holds(settings, base, chosen) if like else []
    return settings, [*notes, *_check(settings)]


def _sibling(like: AnyPath) -> Tables:
    folder, provider = address(like).resolve(), load_settings(like).judge.provider
    tables: Tables = tomllib.loads(read_text(folder / "study.toml"))
    tables["judge"]["provider"] = provider
    for table, key in (*NAMED_FILES, ("scale", "anchor")):
        named = tables.get(table, {}).get(key)
        if named and not (key == "template" and named in TEMPLATES):
            tables[table][key] = str(folder / address(named))
    return tables


def _judge(former: dict[str, Any], chosen: dict[str, Any]) -> dict[str, Any]:
    """A model that is new to the study gets its economical keys, where they do not clash with the choices."""
    model = chosen.get("model", former.get("model", DEFAULT_MODEL))
    if not (isinstance(model, str) and model.strip()):
        raise InputError("The model's name is blank. Name a model, or leave it out.")
    if "model" not in chosen and chosen.get("provider") in {"anthropic", "gemini"} - {provider_of(model)}:
        raise InputError(f"Name a model of {chosen['provider']} with --model. The provider follows from it.")
    # Texts that stayed on a server of the user's own, or in the sandbox, leave it only on their word.
    stays = "provider" not in chosen and (former.get("base_url") or former.get("provider") == "sandbox")
    usual = former["provider"] if stays else "openai" if "base_url" in chosen else provider_of(model)
    provider = chosen.get("provider", usual)
    same_server = stays or (provider == former.get("provider") and not former.get("base_url"))
    judge = {"provider": provider, "model": model}
    kept = {key: value for key, value in former.items() if same_server or key not in _FOR_THE_SERVER}
    if model == former.get("model"):
        return judge | kept | chosen
    kept = {key: value for key, value in kept.items() if key in (*_FOR_ANY_MODEL, *_FOR_THE_SERVER)}
    if kept.get("template") in ("default", "graded"):
        del kept["template"]
    cheap = economical(model)
    if chosen.get("endpoint") == "decisions":
        cheap = {}
    elif chosen.get("include_thoughts") or chosen.get("reasoning") not in (None, cheap.get("reasoning")):
        # A model that reasons gives no logprobs.
        cheap = {"template": "graded"}
    return judge | cheap | kept | chosen


def _drop_what_no_longer_holds(settings: Tables, former: Tables, chosen: Tables) -> list[str]:
    judge, notes = settings["judge"], []

    def drop(table: str, key: str) -> None:
        if key not in chosen.get(table, {}):
            settings.get(table, {}).pop(key, None)

    if judge["model"] != former["judge"]["model"]:
        drop("limits", "queued_tokens")
    if former["judge"]["provider"] == "sandbox" != judge["provider"]:
        drop("limits", "poll_seconds")
        settings["sandbox"] = chosen.get("sandbox", {})
    new_trait = settings["trait"] != former["trait"]
    if (new_trait or judge != former["judge"]) and former.get("scale") and "scale" not in chosen:
        del settings["scale"]
        notes.append("Left out [scale]: an anchor serves only its own judge and trait.")
    if new_trait and (settings["samples"].get("reference_column") or settings.keys() & {"people", "grades"}):
        drop("samples", "reference_column")
        drop("samples", "audit_columns")
        settings |= {name: chosen.get(name, {}) for name in ("people", "grades")}
        notes.append("Left out the marks, [people] and [grades], which were for the other trait.")
    for name in [name for name, values in settings.items() if not values]:
        del settings[name]
    return notes


def _check(settings: Tables) -> list[str]:
    """Load them as the study will, so that it is never left with settings that it refuses."""
    try:
        text = toml_text(settings)
    except (TypeError, ValueError) as error:
        raise InputError(f"study.toml takes text, numbers, True, False and lists of them: {error}.") from None
    loaded = parse_settings(tomllib.loads(text))
    judge = loaded.judge
    if judge.template not in TEMPLATES:
        file = address(judge.template)
        if "\n" in judge.template or "{" in judge.template or not file.is_file():
            raise InputError(f"{quoted(judge.template)} is neither a file nor one of {listed(TEMPLATES)}.")
        named = judge.model_copy(update={"template": file.name})
        read_template(file.parent, loaded.model_copy(update={"judge": named}))
    try:
        dialect = dialect_for(judge)
        dialect.check_effort()
        notices = dialect.notices(date.today())
    except InputError as error:
        # There is no such file yet.
        raise InputError(str(error).removeprefix("study.toml: [judge] ")) from None
    try:
        Prices(dialect.tariff, dialect.route, time.time()).rates()
    except InputError:
        raise InputError(
            f"{quoted(judge.model)} is not a model whose price is known. Check the name: the default is "
            f"{DEFAULT_MODEL}. For a very new model, or one on a server of your own, make the study without "
            "naming it. Then set model under [judge] in study.toml, with input_price and output_price or "
            "with base_url."
        ) from None
    return notices


def _read(data: UPath | pd.DataFrame, settings: Tables) -> pd.DataFrame:
    """The samples as the study will read them."""
    known = inspect.signature(read_samples).parameters.keys() - {"path"}
    return read_samples(
        data,
        **{key: value for key, value in settings["samples"].items() if key in known},
        allow_empty=bool(settings["samples"].get("group_column")),
        levels=settings.get("grades", {}).get("levels"),
    )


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
    for table, key in NAMED_FILES:
        named = settings.get(table, {}).get(key)
        if named and table != "samples" and not (key == "template" and named in TEMPLATES):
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


def _non_ascii_words(texts: pd.Series) -> list[str]:
    """No detector is always right about an encoding, but a person sees a wrong one at a glance."""
    words = " ".join(texts[~texts.str.isascii()].head(20)).split()
    return list(dict.fromkeys(word[:20] for word in words if not word[:20].isascii()))[:4]


def _findings(source: object, samples: pd.DataFrame, is_table: bool, references: list[str]) -> list[str]:
    about, lengths = samples.attrs, samples["text"].str.len()
    made_from = "made for them" if about["id_column"] is None else quoted(about["id_column"])
    lines = [
        f"Found {len(samples):,} samples in {source}.",
        f"  IDs:        {made_from if is_table else 'the names of the files or folders'} "
        f"({listed(map(quoted, samples['ID']), 3)})",
        f"  Texts:      {quoted(about['text_column']) if is_table else 'the documents'}",
    ]
    for label, at in (("Shortest:", int(lengths.argmin())), ("Longest:", int(lengths.argmax()))):
        name, text = quoted(samples["ID"][at]), quoted(samples["text"][at])
        lines.append(f"  {label:<12}{name}, {lengths[at]:,} characters: {text}")
    has_encoding = source != FRAME and not str(source).lower().endswith((*WORKBOOKS, *PARQUET))
    if has_encoding and (words := _non_ascii_words(samples["text"])):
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
