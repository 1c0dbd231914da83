"""Requests and replies as the routes see them, whether they travel in process or over a socket."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, Literal, get_args
from wsgiref.handlers import format_date_time

import msgspec

from pairwise_pipeline.sandbox.faults import CreditCode

Json = dict[str, Any]
Provider = Literal["openai", "anthropic", "gemini"]
CREDIT_CODES = get_args(CreditCode)
Break = Literal["refuse", "drop", "stall", "cut", "cut_unframed"]


@dataclass
class ApiCall:
    method: str
    path: str
    query: Mapping[str, str]
    headers: Mapping[str, str]
    chunks: Iterable[bytes]
    # The rest is filled in before a route runs.
    owner: str = ""
    body: Json = field(default_factory=dict)
    size: int = 0
    upload: Path | None = None
    filename: str = ""

    @cached_property
    def provider(self) -> Provider:
        if self.path.startswith(("/v1beta/", "/upload/", "/download/")):
            return "gemini"
        # OpenAI and Anthropic both list their models at /v1/models.
        if self.path.startswith("/v1/messages") or "anthropic-version" in self.headers:
            return "anthropic"
        return "openai"

    @property
    def bearer(self) -> str:
        return self.headers.get("authorization", "").removeprefix("Bearer ")

    @property
    def origin(self) -> str:
        """The address by which the client reached the sandbox, for replies that hold a URL."""
        return f"http://{self.headers.get('host', 'sandbox.invalid')}"

    def page_size(self, param: str, default: int, most: int) -> int:
        return whole_number(self.query.get(param, default), param, 1, most)


@dataclass
class Reply:
    """The sender waits for `delay`, calls `release`, then sends the reply or acts out `broken`."""

    status: int = 200
    content: bytes | BinaryIO = b""
    headers: dict[str, str] = field(default_factory=dict)
    broken: Break | None = None
    delay: float = 0
    release: Callable[[], None] = lambda: None
    chunked: bool = False

    def __post_init__(self) -> None:
        self.headers["x-simulated"] = "true"
        self.headers["date"] = format_date_time(time.time())
        if isinstance(self.content, bytes):
            self.size = len(self.content)
            self.headers["content-type"] = "application/json"
        else:
            self.size = os.fstat(self.content.fileno()).st_size - self.content.tell()
            self.headers["content-type"] = "application/octet-stream"

    def head(self) -> dict[str, str]:
        if self.broken == "cut_unframed":
            return self.headers | {"connection": "close"}
        if self.chunked and not self.broken:
            return self.headers | {"transfer-encoding": "chunked"}
        return self.headers | {"content-length": str(self.size)}

    def chunks(self) -> Iterator[bytes]:
        """The bytes that reach the client: half of them if the reply is cut."""
        left = self.size // 2 if self.broken else self.size
        if isinstance(self.content, bytes):
            yield self.content[:left]
            return
        with self.content as file:
            while chunk := file.read(min(left, 2**20)):
                left -= len(chunk)
                yield chunk


def json_reply(body: object, status: int = 200, headers: dict[str, str] | None = None) -> Reply:
    return Reply(status, msgspec.json.encode(body), headers or {})


class ApiError(Exception):
    """An HTTP error. It is raised in OpenAI's terms, and the other fronts translate it."""

    def __init__(self, status: int, message: str, code: str | None = None, param: str | None = None) -> None:
        super().__init__(message)
        self.status, self.message, self.code, self.param = status, message, code, param

    @property
    def body(self) -> Json:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        if self.status == 429:
            kind = "insufficient_quota" if self.code in CREDIT_CODES else "requests"
        return {"error": {"message": self.message, "type": kind, "param": self.param, "code": self.code}}

    def headers(self, retry_after: float) -> dict[str, str]:
        return {"retry-after": f"{retry_after:g}"} if self.code == "rate_limit_exceeded" else {}

    def reply(self, retry_after: float = 0) -> Reply:
        return json_reply(self.body, self.status, self.headers(retry_after))


def server_error(status: int = 500) -> ApiError:
    return ApiError(status, "The server had an error while processing your request (simulated).")


def rate_limit() -> ApiError:
    return ApiError(429, "Rate limit reached. Please try again later (simulated).", "rate_limit_exceeded")


def no_credit(code: str = "insufficient_quota") -> ApiError:
    return ApiError(429, "You exceeded your current quota (simulated).", code)


def whole_number(value: object, param: str, low: int, high: int) -> int:
    """A query, form or body value that must lie in a range."""
    if not (str(value).isdecimal() and low <= int(str(value)) <= high):
        raise ApiError(400, f"Invalid '{param}': expected {low} to {high}.", "invalid_value", param)
    return int(str(value))


def rfc3339(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def page(items: list[Json], has_more: bool) -> Json:
    first, last = (items[0]["id"], items[-1]["id"]) if items else (None, None)
    return {"object": "list", "data": items, "first_id": first, "last_id": last, "has_more": has_more}
