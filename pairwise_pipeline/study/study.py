"""An open study: its settings, its ledger and its judge."""

import json
import os
from collections.abc import Callable
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlsplit

from pydantic import ValidationError
from upath import UPath

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.judge.prompts import TEMPLATES, set_prompt_template
from pairwise_pipeline.judge.requests import RequestFormat
from pairwise_pipeline.ledger.ledger import Ledger, Snapshot
from pairwise_pipeline.providers.openai.controls import Controls
from pairwise_pipeline.providers.openai.models import rule_for
from pairwise_pipeline.readers.paths import address
from pairwise_pipeline.study.settings import check_name, explain, load_settings, read_text

if TYPE_CHECKING:
    import httpx2

    from pairwise_pipeline.providers.openai.client import Provider

HOME = ".pairwise"


def digest(*values: Any) -> str:
    return sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]


def locate(folder: Any) -> UPath:
    """The folder's full address. A link keeps its own name, which is the study's.

    Other machines write to a bucket too, so its listings are never cached.
    """
    path = address(folder)
    return UPath(os.path.abspath(path)) if isinstance(path, Path) else UPath(path, use_listings_cache=False)


class Study:
    def __init__(self, folder: Any, say: Callable[[str], None] = lambda _: None) -> None:
        self.settings = load_settings(folder)
        self.folder = locate(folder)
        self.name, self.limits, self.say = self.folder.name, self.settings.limits, say
        check_name(self.name)
        self.home, self.results = self.folder / HOME, self.folder / "results"
        self.ledger = Ledger(self.home)
        # Escaped texts by sample key. A key's text never changes.
        self.escaped: dict[int, bytes] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.ledger.close()
        if "provider" in self.__dict__:
            self.provider.close()

    def snapshot(self) -> Snapshot:
        return self.ledger.snapshot(self.limits.live_after_attempts)

    @cached_property
    def template(self) -> str:
        name = self.settings.judge.template
        if name in TEMPLATES:
            return TEMPLATES[name]
        if "\n" in name or "{" in name or not (self.folder / name).is_file():
            raise InputError(
                f'study.toml: [judge] template "{name[:60]}" is neither a file beside study.toml nor a '
                f"built-in name. The built-in ones are: {', '.join(TEMPLATES)}."
            )
        text = read_text(self.folder / name)
        try:
            set_prompt_template(text)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        if "better_sample" not in text.lower() and not self.settings.judge.structured_output:
            raise InputError(
                f"{name}: the template never asks for a verdict, so no answer could be used. Have it ask for "
                "<BETTER_SAMPLE>SAMPLE_1</BETTER_SAMPLE> or SAMPLE_2, or set structured_output = true."
            )
        return text

    @cached_property
    def format(self) -> RequestFormat:
        judge = self.settings.judge
        given = {name: value for name, value in judge if name in Controls.__dataclass_fields__}
        given["endpoint"] = judge.endpoint or ("responses" if judge.include_thoughts else "chat.completions")
        if given["endpoint"] == "responses" and judge.store is None:
            given["store"] = False
        if judge.base_url and rule_for(judge.model).caching == "unknown":
            given["prompt_caching"] = judge.prompt_caching or "implicit"
            if ".azure." not in (urlsplit(judge.base_url).hostname or ""):
                given["chat_cap_field"] = "max_tokens"
        try:
            controls = Controls(**given)
            if controls.why_no_thoughts:
                raise InputError(controls.why_no_thoughts)
        except InputError as error:
            raise InputError(f"study.toml: [judge] {error}") from None
        return RequestFormat(controls, self.settings.trait.resolved(), self.template)

    @cached_property
    def judge(self) -> dict[str, Any]:
        """Everything that a verdict depends on, apart from its two texts, under the setting's name."""
        controls, trait = self.format.controls, self.settings.trait.resolved()
        same = ("model", "endpoint", "temperature", "top_p", "structured_output")
        return {
            "trait name": trait.name,
            "trait description": trait.description,
            "template": self.template,
            "provider": self.settings.judge.provider,
            "reasoning": controls.effort,
            **{name: getattr(controls, name) for name in same},
        }

    def judge_changes(self, recorded: dict[str, Any] | None) -> list[str]:
        return [name for name, value in (recorded or {}).items() if self.judge[name] != value]

    @property
    def own_prices(self) -> tuple[float, float] | None:
        judge = self.settings.judge
        if judge.input_price is not None and judge.output_price is not None:
            return judge.input_price, judge.output_price
        # A server that is sent no key has nobody to bill, unless it passes an OpenAI model on.
        if (
            judge.base_url
            and not judge.api_key_env
            and not judge.model.startswith(("gpt-4", "gpt-5", "gpt-6"))
        ):
            return 0, 0
        return None

    @cached_property
    def provider(self) -> "Provider":
        from pairwise_pipeline.providers.openai.client import Provider

        judge = self.settings.judge
        # Open batches are where they were sent, whatever study.toml says now.
        if (self.ledger.study().judge or {"provider": judge.provider})["provider"] == "sandbox":
            return Provider("sandbox", "http://sandbox.invalid/v1", self._sandbox())
        variable = judge.api_key_env or (None if judge.base_url else "OPENAI_API_KEY")
        key = os.environ.get(variable, "").strip() if variable else None
        if key is not None and not (key and key.isascii() and key.isprintable()):
            raise InputError(
                f"{variable} {'holds characters that no key has' if key else 'is not set'}. Set it to your "
                'API key, or try the study on the simulation with provider = "sandbox" under [judge] in '
                "study.toml."
            )
        return Provider(key, judge.base_url)

    def _sandbox(self) -> "httpx2.BaseTransport":
        from pairwise_pipeline.sandbox.api import Sandbox
        from pairwise_pipeline.sandbox.faults import Faults

        if not isinstance(self.home, Path):
            raise InputError(
                'study.toml: provider = "sandbox" needs a local folder. Start `pairwise sandbox`, and point '
                'provider = "openai" at it.'
            )
        try:
            faults = Faults(**self.settings.sandbox)
        except ValidationError as error:
            raise InputError(explain(error, {"sandbox": list(Faults.model_fields)}, ("sandbox",))) from None
        return Sandbox(Path(self.home / "sandbox"), faults).transport()
