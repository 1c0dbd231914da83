"""The settings of a new study: the defaults or a sibling's, with the user's choices laid over them."""

import time
import tomllib
from collections.abc import Mapping
from datetime import date
from typing import Any

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.judge.prices import Prices
from pairwise_pipeline.judge.prompts import TEMPLATES, TRAITS
from pairwise_pipeline.providers import DEFAULT_MODEL, dialect_for, economical, provider_of
from pairwise_pipeline.readers.documents.folders import STUDY_FILES
from pairwise_pipeline.readers.files import AnyPath, quoted
from pairwise_pipeline.readers.paths import address
from pairwise_pipeline.readers.pupils.roster import read_roster
from pairwise_pipeline.readers.tables.columns import matching_columns
from pairwise_pipeline.study.settings import (
    LimitSettings,
    PairSettings,
    load_settings,
    parse_settings,
    read_text,
)
from pairwise_pipeline.study.template import read_template
from pairwise_pipeline.study.toml_text import toml_text
from pairwise_pipeline.wording import listed

Tables = dict[str, dict[str, Any]]
# The keys of [judge] that still hold for another model, and those that hold only on the same server.
_FOR_ANY_MODEL = ("template", "structured_output", "request_id_prefix", "keep_provider_files")
_FOR_THE_SERVER = ("provider", "base_url", "api_key_env", "route", "store")
_TARGET_RELIABILITY = 0.95
_DEFAULTS: Tables = {
    "samples": {"path": None},
    "roster": {},
    "trait": {"preset": "overall_quality"},
    "judge": {},
    "pairs": {"comparisons_per_sample": PairSettings().comparisons_per_sample},
    "limits": {"budget_usd": LimitSettings().budget_usd},
}


def new_settings(like: AnyPath | None, *layers: Mapping[str, Mapping[str, Any]]) -> tuple[Tables, list[str]]:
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
    settings = {name: values for name, values in settings.items() if values}
    return settings, [*notes, *_check(settings)]


def _sibling(like: AnyPath) -> Tables:
    folder, provider = address(like).resolve(), load_settings(like).judge.provider
    tables: Tables = tomllib.loads(read_text(folder / "study.toml"))
    tables["judge"]["provider"] = provider
    for table, key in (("samples", "path"), *STUDY_FILES, ("scale", "anchor")):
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
    if new_trait and (
        settings["samples"].get("reference_column") or any(map(former.get, ("people", "grades")))
    ):
        drop("samples", "reference_column")
        drop("samples", "audit_columns")
        drop("roster", "grade_column")
        settings |= {name: chosen.get(name, {}) for name in ("people", "grades")}
        notes.append("Left out the marks, [people] and [grades], which were for the other trait.")
    elif "path" in chosen["samples"] and (former.get("roster") or former.get("people")):
        # The roster and [people] go by pupil or ID, so they would pass old marks on to new writing.
        marks, roster = former["samples"].get("reference_column"), former.get("roster")
        if marks and roster and matching_columns(read_roster(**roster).table, marks):
            drop("samples", "reference_column")
        drop("roster", "grade_column")
        settings["people"] = chosen.get("people", {})
        notes.append("Left out any grade_column, [people] and roster's marks, which were for other samples.")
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
