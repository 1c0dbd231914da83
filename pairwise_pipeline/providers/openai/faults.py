"""How a call to the provider can fail."""

from typing import Literal

Kind = Literal[
    "unreachable",  # nothing was sent
    "unclear",  # the provider may or may not have acted
    "throttled",  # refused for now
    "key",  # the key is refused
    "missing",  # no such batch, file or route
    "rejected",  # refused for another stated cause
]


class ProviderError(Exception):
    """A failed call. The message never holds the key."""

    def __init__(
        self,
        kind: Kind,
        message: str,
        code: str | None = None,
        status: int | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.kind, self.code, self.status, self.retry_after = kind, code, status, retry_after

    @property
    def passes(self) -> bool:
        """Whether waiting can help."""
        return self.kind in ("unreachable", "unclear", "throttled")
