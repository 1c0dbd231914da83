"""An open study: its settings, its ledger and its judge."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from upath import UPath

from pairwise_pipeline.errors import InputError, Stopped
from pairwise_pipeline.ledger import database
from pairwise_pipeline.ledger.ledger import Ledger, LedgerCopy, Snapshot
from pairwise_pipeline.ledger.rows import Route
from pairwise_pipeline.providers import dialect_for
from pairwise_pipeline.providers.base import Client, Dialect
from pairwise_pipeline.providers.requests import RequestFormat
from pairwise_pipeline.readers.paths import address
from pairwise_pipeline.study.copies import HOME, READ_ONLY, look_for_original
from pairwise_pipeline.study.settings import PairSettings, Settings, check_name, load_settings, sandbox_faults
from pairwise_pipeline.study.template import read_template

if TYPE_CHECKING:
    import httpx2

SERVER, COMPARISON = "server", "comparison"


def digest(*values: Any) -> str:
    return sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]


def locate(folder: Any) -> UPath:
    """The folder's full address. A link keeps its own name, which is the study's.

    Other machines write to a bucket too, so its listings are never cached.
    """
    path = address(folder)
    return UPath(os.path.abspath(path)) if isinstance(path, Path) else UPath(path, use_listings_cache=False)


def study_folders(folders: Sequence[Any]) -> list[UPath]:
    """The addresses of these folders, but for what `compare` wrote, which `studies/*` names too."""
    paths = [locate(folder) for folder in folders]
    written = {p for p in paths if p.name == COMPARISON or (p / "studies.csv").exists()}
    return [p for p in paths if p not in written or (p / "study.toml").exists()] or paths


def _without_logprobs(settings: Settings) -> Settings:
    return settings.model_copy(update={"judge": settings.judge.model_copy(update={"logprobs": None})})


class OpenStudy:
    def __init__(self, folder: Any, say: Callable[[str], None] = lambda _: None) -> None:
        self.folder, self.say = locate(folder), say
        self.name, self.home, self.results = self.folder.name, self.folder / HOME, self.folder / "results"
        # Set while study.toml or the template is broken. The study can still collect and cancel.
        self.settings_error: InputError | None = None
        try:
            self.settings = load_settings(folder)
            self.template = read_template(self.folder, self.settings)
            self.dialect = dialect_for(self.settings.judge)
        except InputError as error:
            if not database.exists(self.home):
                raise
            self.settings_error = error
        check_name(self.name)
        read_only = database.is_read_only(self.home)
        self.ledger = LedgerCopy(self.home) if read_only else Ledger(self.home)
        record = self.ledger.study()
        if self.settings_error:
            if not (record.settings and record.template):
                self.ledger.close()
                raise self.settings_error
            self.settings, self.template = Settings.model_validate(record.settings), record.template
            self.dialect = dialect_for(self.settings.judge)
        elif record.judge and not record.settings and not self.judge_changes(record.judge):
            self.record_settings()
        # Set if this folder is a copy of a started study, and nobody has agreed to run it as its own.
        self.copy = READ_ONLY if read_only else look_for_original(self.folder, self.ledger, record)
        self.limits = self.settings.limits
        self._clients: dict[str, Client] = {}
        self._formats: dict[bool, RequestFormat] = {}
        self._escaped: dict[int, bytes] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.ledger.close()
        for client in self._clients.values():
            client.close()

    def record_settings(self) -> None:
        settings = self.settings.model_dump(mode="json", exclude_unset=True)
        record = self.ledger.study()
        if record.settings and self.judge_changes(record.judge) == [SERVER]:
            # Until a person confirms the move, open batches are collected where they were sent.
            settings["judge"] = record.settings["judge"]
        self.ledger.update_study(settings=settings, template=self.template)

    def snapshot(self) -> Snapshot:
        return self.ledger.snapshot(self.live_after_attempts)

    def check_model(self) -> list[str]:
        """Warnings for a study that has requests to send. Raises `InputError` if they would all fail."""
        try:
            # Verdicts prove that the server takes the settings, as a gateway may where the model does not.
            if not self.ledger.study().models:
                self.dialect.check_effort()
            return self.dialect.notices(date.today())
        except InputError as error:
            raise InputError(f"study.toml: [judge] {error}") from None

    @property
    def route(self) -> Route:
        """The live route costs twice as much, so an edit that asks for it counts only once it is agreed."""
        if self.dialect.route != Route.LIVE:
            return Route(self.dialect.route)
        return Route(dialect_for(self._recorded_settings().judge).route)

    @property
    def live_after_attempts(self) -> int | None:
        """The later of the limit in study.toml and the agreed one, since going live sooner costs more."""
        wanted = self.limits.live_after_attempts
        agreed = wanted and self._recorded_settings().limits.live_after_attempts
        return max(wanted, agreed) if wanted and agreed else None

    @property
    def deadline(self) -> datetime | None:
        """The later of the one in study.toml and the agreed one, since an earlier one can cost more."""
        wanted = self.limits.deadline
        agreed = wanted and self._recorded_settings().limits.deadline
        return max(wanted, agreed) if wanted and agreed else None

    def calls_at_once(self, route: Route) -> int:
        """A flex call spends most of its time waiting, so more are made at once."""
        return self.limits.concurrency or (64 if route == Route.FLEX else 16)

    @property
    def design(self) -> PairSettings:
        """The [pairs] settings as they were agreed to, whatever study.toml says now."""
        recorded = self.ledger.study().design
        return PairSettings.model_construct(**recorded) if recorded else self.settings.pairs

    @property
    def is_sandbox(self) -> bool:
        return self.settings.judge.provider == "sandbox"

    @property
    def format(self) -> RequestFormat:
        """Once the provider has refused token probabilities, they are no longer asked for."""
        refused = self.ledger.study().logprobs_refused
        if refused not in self._formats:
            dialect = dialect_for(_without_logprobs(self.settings).judge) if refused else self.dialect
            trait = self.settings.trait
            self._formats[refused] = RequestFormat(dialect, trait.resolved(), self.template, trait.context)
        return self._formats[refused]

    def escaped_texts(self, keys: set[int]) -> Mapping[int, bytes]:
        """At least these samples' texts, as they go into a request. A key's text never changes."""
        unread, defuse = self.ledger.samples.escaped(keys.difference(self._escaped)), self.format.defuse
        self._escaped.update((key, defuse(text)) for key, text in unread)
        return self._escaped

    def escaped_contexts(self, first: Sequence[int], second: Sequence[int]) -> list[tuple[bytes, bytes]]:
        """Those of each pair's two samples, as they go into a request. Empty if the samples have none."""
        found = self.ledger.samples.contexts({*first, *second}) if self.settings.has_context else {}
        defuse = self.format.defuse
        safe = {text: defuse(text) for text in set(found.values())}
        own = defaultdict(bytes, {key: safe[text] for key, text in found.items()})
        return [(own[one], own[other]) for one, other in zip(first, second, strict=True)] if found else []

    @cached_property
    def judge(self) -> dict[str, Any]:
        """Everything that a verdict depends on, apart from its two texts, under the setting's name."""
        trait = self.settings.trait.resolved()
        return {
            "trait name": trait.name,
            "trait description": trait.description,
            "context": self.settings.trait.context,
            "template": self.template,
            "provider": self.settings.judge.provider,
            SERVER: None if self.is_sandbox else self.dialect.server,
            **self.dialect.identity(),
        }

    def judge_changes(self, recorded: dict[str, Any] | None) -> list[str]:
        """An entry that the record lacks is newer than the study, and counts from when it is recorded."""
        return [name for name, value in (recorded or {}).items() if self.judge.get(name) != value]

    def _recorded_settings(self) -> Settings:
        recorded = self.ledger.study().settings
        return Settings.model_validate(recorded) if recorded else self.settings

    def _sending_settings(self) -> Settings:
        """Batches are where they were sent, whatever study.toml says now."""
        record = self.ledger.study()
        settings = self._recorded_settings() if self.judge_changes(record.judge) else self.settings
        return _without_logprobs(settings) if record.logprobs_refused else settings

    @property
    def sent_dialect(self) -> Dialect:
        """Of the judge that the ledger's requests go to."""
        return dialect_for(self._sending_settings().judge)

    @property
    def client(self) -> Client:
        """Every call to the provider comes through here."""
        if self.copy:
            raise Stopped(self.copy.message)
        settings = self._sending_settings()
        name = settings.judge.model_dump_json()
        if name not in self._clients:
            self._clients[name] = self._connect(settings)
        return self._clients[name]

    def _connect(self, settings: Settings) -> Client:
        dialect = dialect_for(settings.judge)
        if settings.judge.provider == "sandbox":
            return dialect.connect("sandbox", self._sandbox(settings))
        variable = dialect.key_variable
        key = os.environ.get(variable, "").strip() if variable else None
        if key is not None and not (key and key.isascii() and key.isprintable()):
            raise InputError(
                f"{variable} {'holds characters that no key has' if key else 'is not set'}. Set it to your "
                'API key, or try the study on the simulation with provider = "sandbox" under [judge] in '
                "study.toml."
            )
        return dialect.connect(key)

    def _sandbox(self, settings: Settings) -> httpx2.BaseTransport:
        from pairwise_pipeline.sandbox.api import Sandbox

        if not isinstance(self.home, Path):
            raise InputError(
                'study.toml: provider = "sandbox" needs a local folder. Start `pairwise sandbox`, and point '
                "the model's own provider at it."
            )
        return Sandbox(Path(self.home / "sandbox"), sandbox_faults(settings)).transport()
