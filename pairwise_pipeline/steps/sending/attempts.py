"""Riding out the provider's failures."""

from collections.abc import Iterator
from contextlib import contextmanager

from pairwise_pipeline.errors import Stopped
from pairwise_pipeline.ledger.rows import Activity
from pairwise_pipeline.providers.base import Fault, ProviderError
from pairwise_pipeline.study.study import OpenStudy

_ADVICE = {
    Fault.KEY: "Check the API key, then run the study again.",
    Fault.MISSING: 'Check the address. A server without a Batch API needs route = "live".',
    Fault.REJECTED: "Put that right, then run the study again.",
}


@contextmanager
def attempting(study: OpenStudy, activity: Activity, vital: bool = True) -> Iterator[None]:
    """A failure that may pass is recorded and swallowed. Any other also stops a vital activity."""
    try:
        yield
    except ProviderError as error:
        trouble = study.ledger.note_trouble(
            activity,
            f"{str(error).rstrip('.')}.",
            _ADVICE.get(error.fault, "Nothing is lost; it will be tried again."),
            needs_person=not error.passes,
            wait=error.retry_after or 0,
        )
        study.say(trouble.text)
        if vital and not error.passes:
            raise Stopped(trouble.text) from None
    else:
        study.ledger.clear_trouble(activity)
