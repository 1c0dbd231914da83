"""The synchronous routes of every provider."""

import threading
from urllib.parse import unquote

from pairwise_pipeline.sandbox.answers import DIALECTS, Answerer
from pairwise_pipeline.sandbox.store import Store
from pairwise_pipeline.sandbox.wire import ApiCall, ApiError, Break, Reply, json_reply, rate_limit

BREAKS: dict[str, Break] = {"request_timeout": "stall", "absent": "drop", "unreadable": "cut"}


class Calls:
    """Answers calls, and counts those in flight in this process."""

    def __init__(self) -> None:
        self.peak = 0
        self.turned_away = 0
        self._open = 0
        self._lock = threading.Lock()

    def answer(self, store: Store, request: ApiCall) -> Reply:
        faults = store.faults
        store.require_credit()
        if faults.max_concurrency is not None and self._open >= faults.max_concurrency:
            self.turned_away += 1
            raise rate_limit()

        custom_id = unquote(request.headers.get("x-client-request-id", "")) or None
        attempt = Answerer(store, faults, request.provider, request.path).answer(custom_id, request.body)
        if isinstance(attempt.result, ApiError):
            if attempt.faults[:1] == ["rate_limit"]:
                raise attempt.result
            reply = DIALECTS[request.provider].error_reply(attempt.result, faults)
        else:
            reply = json_reply(attempt.result)
            if attempt.charge:
                store.charge([attempt.charge])
                reply.broken = "drop" if store.fires("call_accepted_drop") else None
            else:
                reply.broken = BREAKS[attempt.faults[0]]

        self._change(+1)
        reply.delay, reply.release = faults.latency, lambda: self._change(-1)
        return reply

    def _change(self, step: int) -> None:
        with self._lock:
            self._open += step
            self.peak = max(self.peak, self._open)
