"""The [judge] table of study.toml. Each provider's dialect checks what that provider takes."""

import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, model_validator

from pairwise_pipeline.providers import provider_of

Text = Annotated[str, Field(pattern=r"\S")]


class JudgeSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    model: Text
    provider: Literal["openai", "anthropic", "gemini", "sandbox"] = "openai"
    template: Text = "default"
    route: Literal["batch", "flex", "live"] = "batch"
    endpoint: Literal["chat.completions", "responses", "decisions"] | None = None
    temperature: float | None = None
    top_p: float | None = None
    logprobs: bool | None = None
    reasoning: Text | None = None
    include_thoughts: bool = False
    request_id_prefix: Text = "EXP"
    store: bool | None = None
    max_output_tokens: int | None = Field(default=None, lt=2**63)
    prompt_caching: Literal["disabled", "implicit"] | None = None
    structured_output: bool = False
    base_url: Text | None = None
    api_key_env: Text | None = None
    input_price: float | None = Field(default=None, ge=0)
    output_price: float | None = Field(default=None, ge=0)
    keep_provider_files: bool = False

    @model_validator(mode="before")
    @classmethod
    def _provider_from_model(cls, given: Any) -> Any:
        """A server that is named by its address is taken to speak as OpenAI's does."""
        if isinstance(given, dict) and isinstance(given.get("model"), str) and not given.get("base_url"):
            return {"provider": provider_of(given["model"])} | given
        return given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("give both input_price and output_price, or neither.")
        if "{" not in self.template and re.search(r"[\x00-\x1f]", self.template):
            raise ValueError(
                "template holds a control character, as TOML reads \\n or \\t in a path as one. "
                'Write / between folders, as in "prompts/new.txt".'
            )
        if self.api_key_env and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", self.api_key_env):
            raise ValueError(
                "api_key_env takes the name of an environment variable in capitals, such as "
                '"TOGETHER_API_KEY", never the key itself.'
            )
        if self.base_url:
            url = urlsplit(self.base_url)
            if url.scheme not in ("http", "https") or not url.hostname or "@" in url.netloc or url.query:
                raise ValueError(
                    'base_url must be a plain address such as "http://127.0.0.1:11434/v1". '
                    "A key belongs in the variable that api_key_env names."
                )
            if self.provider == "sandbox":
                raise ValueError("base_url has no effect on the sandbox. Remove it, or name a real provider.")
        return self
