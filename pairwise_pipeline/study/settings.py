"""study.toml: its keys, defaults and checks."""

import re
import tomllib
import unicodedata
from contextlib import suppress
from datetime import datetime
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator
from upath import UPath

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.judge.prompts import Trait, trait_description
from pairwise_pipeline.providers.options import JudgeSettings, Text
from pairwise_pipeline.ranking.pairing.plan import Design
from pairwise_pipeline.readers.limits import MAX_SAMPLE_CHARACTERS
from pairwise_pipeline.readers.paths import address

if TYPE_CHECKING:
    from pairwise_pipeline.sandbox.faults import Faults


class SettingsTable(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    @field_validator("path", "anchor", check_fields=False)
    @classmethod
    def _not_escaped(cls, path: str | None) -> str | None:
        if path and re.search(r"[\b\f\n\r\t]", path):
            raise ValueError(r"TOML reads \n or \t in a path as another character. Put / between folders.")
        return path


class FileSettings(SettingsTable):
    """What settles a file that is ambiguous."""

    encoding: Text | None = None
    delimiter: str | None = None
    sheet: Text | None = None
    header_row: int | None = Field(default=None, ge=1)


class SampleSettings(FileSettings):
    path: Text
    id_column: Text | None = None
    text_column: Text | None = None
    reference_column: Text | None = None
    context_column: Text | None = None
    group_column: Text | None = None
    system_column: Text | None = None
    audit_columns: list[Text] | None = None
    mask_names: bool = True


class RosterSettings(FileSettings):
    path: Text | None = None
    id_column: Text | None = None
    name_columns: list[Text] | None = None
    grade_column: Text | None = None

    @model_validator(mode="after")
    def _has_path(self) -> Self:
        if not self.path and self.model_dump(exclude_none=True):
            raise ValueError('name the class list, as in path = "gradebook.csv" (--roster).')
        return self


class TraitSettings(SettingsTable):
    preset: Text | None = None
    name: Text | None = None
    description: Text | None = None
    context: Text | None = Field(default=None, max_length=MAX_SAMPLE_CHARACTERS)

    def resolved(self) -> Trait:
        if self.preset:
            name, description = trait_description(self.preset)
            return Trait(self.name or name, self.description or description)
        if not (self.name and self.description):
            raise ValueError(
                'give both name and description, or a preset such as preset = "overall_quality".'
            )
        return Trait(self.name, self.description)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.resolved()
        return self


class PairSettings(SettingsTable):
    design: Literal["adaptive", "balanced", "random", "all", "file"] = "adaptive"
    comparisons_per_sample: float = Field(default=12, ge=2)
    rounds: int = Field(default=4, le=100)
    reversed_share: float = 0.05
    seed: int = 1
    target_reliability: float | None = Field(default=None, gt=0, lt=1)
    n_pairs: int | None = None
    share: float | None = None
    top: int | None = None
    path: Text | None = None
    keep_order: bool = False

    def plan(self) -> Design:
        """It checks its own numbers. A file of pairs takes only the seed and the reversed share from it."""
        numbers = self.model_dump(include=set(Design.__dataclass_fields__))
        return Design(
            "balanced" if self.design == "file" else self.design, **numbers, target=self.target_reliability
        )

    @model_validator(mode="after")
    def _fits_design(self) -> Self:
        for key in ("path", "keep_order"):
            if getattr(self, key) and self.design != "file":
                raise ValueError(f'{key} has no effect on this design. Remove it, or set design = "file".')
        if self.design == "file" and not self.path:
            raise ValueError('design = "file" needs the pairs. Add path = "pairs.csv".')
        self.plan()
        return self


class LimitSettings(SettingsTable):
    budget_usd: float = Field(default=25, ge=0)
    max_attempts: int = Field(default=5, ge=1)
    poll_seconds: float = Field(default=60, gt=0)
    requests_per_batch: int | None = Field(default=None, ge=1)
    bytes_per_batch: int | None = Field(default=None, ge=1000)
    queued_tokens: int | None = Field(default=None, ge=1)
    live_after_attempts: int | None = Field(default=None, ge=1)
    concurrency: int | None = Field(default=None, ge=1, le=512)
    deadline: datetime | None = None
    listing_lag_seconds: float | None = Field(default=None, ge=0)

    @field_validator("deadline", mode="before")
    @classmethod
    def _moment(cls, given: Any) -> Any:
        """A time with no offset is local time."""
        if isinstance(given, str) and ":" in given:
            with suppress(ValueError):
                given = datetime.fromisoformat(given)
        if isinstance(given, datetime):
            return given if given.tzinfo else given.astimezone()
        if given is not None:
            raise ValueError("give a day and a time, such as 2027-03-02T09:00:00.")
        return None

    @property
    def lag(self) -> float:
        """How long the provider may take to show a new batch. Polling fast does not make it quicker."""
        if self.listing_lag_seconds is not None:
            return self.listing_lag_seconds
        return max(5 * self.poll_seconds, 15)

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        if (self.live_after_attempts or 0) >= self.max_attempts:
            raise ValueError("live_after_attempts would never be reached. Set it below max_attempts.")
        return self


class PeopleSettings(FileSettings):
    """The other keys are the options of `pairwise score`."""

    path: Text | None = None
    first: Text | None = None
    second: Text | None = None
    winner: Text | None = None
    loser: Text | None = None
    first_wins: Text | None = None
    second_wins: Text | None = None
    ties: Text | None = None
    count: Text | None = None
    judge: Text | None = None
    without: list[Text] | None = None

    @model_validator(mode="after")
    def _has_path(self) -> Self:
        if not self.path and self.model_dump(exclude={"without"}, exclude_none=True):
            raise ValueError('name the file of judgments, as in path = "teachers.csv".')
        return self


class GradeSettings(SettingsTable):
    levels: list[Any] | None = Field(default=None, max_length=50)
    shares: list[float] | None = Field(default=None, max_length=50)
    review_below: float | None = Field(default=None, ge=0, le=1)

    @field_validator("levels")
    @classmethod
    def _labels(cls, levels: list[Any] | None) -> list[Any] | None:
        if levels is None:
            return None
        if any(type(level) not in (str, int, float) or not str(level).strip() for level in levels):
            raise ValueError('each level is a number, or a label in "quotes".')
        if any(isinstance(level, str) for level in levels):
            levels = [str(level) for level in levels]
        if len(levels) < 2 or len(set(levels)) < len(levels):
            raise ValueError('list at least two levels, each once, lowest first: ["fail", "pass"].')
        return levels

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if (shares := self.shares) is not None:
            if len(shares) < 2 or min(shares) <= 0 or abs(sum(shares) - 1) > 0.011:
                raise ValueError("shares must be two or more, above 0, and add up to 1: [0.2, 0.6, 0.2].")
            if self.levels and len(self.levels) != len(shares):
                raise ValueError(f"give a share for each of the {len(self.levels)} levels.")
        return self


class ScaleSettings(SettingsTable):
    anchor: Text | None = None
    match_column: Text | None = None

    @model_validator(mode="after")
    def _anchored(self) -> Self:
        if self.match_column and not self.anchor:
            raise ValueError('match_column needs the earlier study. Add anchor = "../its-folder".')
        return self


class ReportSettings(SettingsTable):
    include_texts: bool = False


class Settings(SettingsTable):
    samples: SampleSettings
    roster: RosterSettings = RosterSettings()
    trait: TraitSettings
    judge: JudgeSettings
    pairs: PairSettings = PairSettings()
    limits: LimitSettings = LimitSettings()
    people: PeopleSettings = PeopleSettings()
    grades: GradeSettings = GradeSettings()
    scale: ScaleSettings = ScaleSettings()
    report: ReportSettings = ReportSettings()
    # The sandbox checks its own switches.
    sandbox: dict[str, Any] = {}

    @property
    def has_context(self) -> bool:
        return bool(self.trait.context or self.samples.context_column)


_KEYS = {
    name: list(field.annotation.model_fields)
    for name, field in Settings.model_fields.items()
    if field.annotation and hasattr(field.annotation, "model_fields")
}


def check_name(name: str) -> None:
    """A study's name is a partition key and part of a path."""
    unmarked = "".join(c for c in name if not unicodedata.category(c).startswith("M"))
    if not re.fullmatch(r"\w[\w .()&+-]{0,99}", unmarked) or ".." in name:
        raise InputError(
            f'"{name}" cannot name a study. Rename the folder, using up to 100 letters, digits, spaces and '
            "_ - . ( ) & +, with a letter or digit first."
        )


def read_text(path: UPath) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not in UTF-8. Save it again with that encoding.") from None


def load_settings(folder: Any) -> Settings:
    path = address(folder) / "study.toml"
    try:
        return parse_settings(tomllib.loads(read_text(path)))
    except FileNotFoundError, NotADirectoryError:
        raise InputError(
            f"{folder} has no study.toml. Give the study's folder, or make one with: "
            "pairwise init FOLDER --samples PATH"
        ) from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f'{path} is not valid TOML: {error}. Text goes in straight "quotes", decimals take a point, '
            "true and false are in small letters, spaces are plain ones, and a path takes / between folders."
        ) from None


def parse_settings(tables: dict[str, Any]) -> Settings:
    try:
        # A missing section reads as an empty one, so that the message names the missing key.
        settings = Settings.model_validate({"samples": {}, "trait": {}, "judge": {}} | tables)
    except ValidationError as error:
        raise InputError(explain(error, _KEYS)) from None
    if settings.sandbox:
        # [sandbox] is checked for any provider, or a budget typed at the file's end would be lost in it.
        sandbox_faults(settings)
    return settings


def sandbox_faults(settings: Settings) -> Faults:
    from pairwise_pipeline.sandbox.faults import Faults

    try:
        return Faults(**settings.sandbox)
    except ValidationError as error:
        raise InputError(
            explain(error, _KEYS | {"sandbox": list(Faults.model_fields)}, ("sandbox",))
        ) from None


def explain(error: ValidationError, keys: dict[str, list[str]], within: tuple[str, ...] = ()) -> str:
    """A line for each fault. Values are never echoed: one might be a key."""
    lines = []
    for fault in error.errors():
        *section, key = (*within, *map(str, fault["loc"]))[:2]
        place = f"[{section[0]}] {key}" if section else f"[{key}]" if key in keys else key
        if fault["type"] == "extra_forbidden":
            lines.append(f"{place} is not a setting. {_suggest(key, section[0] if section else None, keys)}")
        elif fault["type"] == "missing":
            lines.append(f"{place} is missing. Add it.")
        elif fault["type"] == "string_pattern_mismatch":
            lines.append(f"{place} is blank. Give it a value.")
        else:
            cause = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            lines.append(f"{place}: {cause.rstrip('.')}.")
    return "\n".join(f"study.toml: {line}" for line in lines)


def _suggest(key: str, section: str | None, keys: dict[str, list[str]]) -> str:
    if homes := [name for name, known in keys.items() if key in known]:
        return f"Move it under [{homes[0]}]."
    known = keys[section] if section else list(keys)
    nearest = get_close_matches(key.lower(), known, n=1, cutoff=0.5)
    return f"Did you mean {nearest[0]}?" if nearest else f"The known ones are: {', '.join(known)}."
