"""When to try again. Failures are kept in the ledger, so every process waits alike."""

import time

from pairwise_pipeline.ledger.rows import Trouble
from pairwise_pipeline.study.study import OpenStudy

_LONGEST_WAIT_IN_POLLS = 16


def has_passed(seconds: float, since: float | None) -> bool:
    """Also true if `since` lies in the future, as it does after the clock was set back."""
    return since is None or not since <= time.time() < since + seconds


def backing_off(study: OpenStudy, trouble: Trouble | None) -> bool:
    if trouble is None:
        return False
    doubling = 2 ** min(trouble.strikes - 1, 20)
    # The first tries come within seconds, however seldom the study polls.
    wait = min(2 * doubling, study.limits.poll_seconds * min(doubling, _LONGEST_WAIT_IN_POLLS))
    return not has_passed(trouble.wait + wait, trouble.last_at)
