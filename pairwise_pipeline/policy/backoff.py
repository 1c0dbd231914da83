"""Riding out the provider's failures. They are kept in the ledger, so every process backs off alike."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from pairwise_pipeline.errors import Stopped
from pairwise_pipeline.ledger.database import Record
from pairwise_pipeline.providers.openai.faults import ProviderError
from pairwise_pipeline.study.study import Study

_LONGEST_WAIT_IN_POLLS = 16
_FIXES = {
    "key": "Check the API key, then run the study again.",
    "missing": 'Check the address. A server without a Batch API needs route = "live".',
    "rejected": "Put that right, then run the study again.",
}


@contextmanager
def attempting(study: Study, activity: str, vital: bool = True) -> Iterator[None]:
    """A failure that may pass is recorded and swallowed. Any other also stops a vital activity."""
    try:
        yield
    except ProviderError as error:
        message = (
            f"{str(error).rstrip('.')}. {_FIXES.get(error.kind, 'Nothing is lost; it will be tried again.')}"
        )
        study.ledger.note_trouble(activity, message, not error.passes, error.retry_after or 0)
        study.say(message)
        if vital and not error.passes:
            raise Stopped(message) from None
    else:
        study.ledger.clear_trouble(activity)


def backing_off(study: Study, trouble: Record | None) -> bool:
    if trouble is None:
        return False
    doubling = 2 ** min(trouble.strikes - 1, 20)
    # The first tries come within seconds, however seldom the study polls.
    wait = min(2 * doubling, study.limits.poll_seconds * min(doubling, _LONGEST_WAIT_IN_POLLS))
    return bool(time.time() < trouble.last_at + wait)
