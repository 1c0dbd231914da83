"""What a provider's batch object says."""

import re
from dataclasses import dataclass
from typing import Any, Literal, Self

TOKEN_KEY = "pairwise_token"
FILE_TOO_LARGE = "maximum_input_file_size_exceeded"
_ENDED = ("completed", "failed", "expired", "cancelled")
_QUEUE_FULL = ("token_limit_exceeded", "request_limit_exceeded")
_TOO_LARGE = (FILE_TOO_LARGE, "maximum_requests_exceeded", "too_many_tasks")


@dataclass(frozen=True)
class RemoteBatch:
    id: str
    status: str
    # For showing progress only: the provider's counts need not add up.
    completed: int
    expires_at: float | None
    ended_at: float | None
    output_file_id: str | None
    error_file_id: str | None
    error_code: str | None
    error_message: str | None

    @classmethod
    def read(cls, batch: dict[str, Any]) -> Self:
        status = batch.get("status") or "unknown"
        error: dict[str, Any] = next(iter((batch.get("errors") or {}).get("data") or []), {})
        return cls(
            id=batch["id"],
            status=status,
            completed=(batch.get("request_counts") or {}).get("completed") or 0,
            expires_at=batch.get("expires_at"),
            ended_at=batch.get(f"{status}_at") if status in _ENDED else None,
            output_file_id=batch.get("output_file_id") or None,
            error_file_id=batch.get("error_file_id") or None,
            error_code=error.get("code"),
            error_message=error.get("message"),
        )

    @property
    def ended(self) -> bool:
        return self.status in _ENDED

    @property
    def files_pending(self) -> bool:
        """Ended, with results that no file id leads to yet."""
        if not self.ended or self.output_file_id:
            return False
        return self.completed > 0 or (self.status in ("completed", "expired") and not self.error_file_id)


def refusal_of(code: str | None) -> Literal["queue_full", "too_large"] | None:
    """Whether a batch failed only for its size, so that smaller ones can succeed."""
    return "queue_full" if code in _QUEUE_FULL else "too_large" if code in _TOO_LARGE else None


def stated_limit(message: str | None) -> int | None:
    """The queued-token allowance, where a refusal names it."""
    found = re.search(
        r"limit(?::| of| is) *(\d[\d,]*) *([km])?\b *(?:enqueued )?(request)?", message or "", re.I
    )
    if not found or found[3]:
        return None
    return int(found[1].replace(",", "")) * {"": 1, "k": 1000, "m": 1_000_000}[(found[2] or "").lower()]
