"""The live route: a group of claimed requests through the synchronous API."""

import signal
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

from pairwise_pipeline.ledger.database import Record
from pairwise_pipeline.providers.openai.answers import Answer
from pairwise_pipeline.providers.openai.faults import ProviderError
from pairwise_pipeline.steps.outcomes import close, settle
from pairwise_pipeline.study.study import Study

# The server is busy, and nothing is wrong with the request.
_BUSY = (429, 502, 503)
_TURNED_AWAY_AT_MOST = 6
_FAILURES_IN_A_ROW = 20
_LONGEST_PAUSE = 120


class Pace:
    """How many calls may be in flight: halved when the server is busy, and regained slowly."""

    def __init__(self, most: int, base_wait: float) -> None:
        self._most, self._base_wait = most, base_wait
        self.limit, self.resume_at, self._slowed_at = float(most), 0.0, -1.0

    def speed_up(self) -> None:
        self.limit = min(self.limit + 0.1 / self.limit, self._most)

    def slow_down(self, asked_at: float, times: int, retry_after: float | None) -> None:
        now = time.monotonic()
        # Calls that were already under way do not count against the new limit.
        if asked_at > self._slowed_at:
            self.limit, self._slowed_at = max(self.limit / 2, 1), now
        pause = self._base_wait * 2 ** (times - 1) if retry_after is None else retry_after
        self.resume_at = max(self.resume_at, now + pause)


class LiveGroup:
    def __init__(self, study: Study, batch: Record) -> None:
        self.study, self.batch = study, batch
        self.queue = deque(study.ledger.requests.in_flight(batch))
        self.pairs = study.ledger.requests.samples_of(batch)
        self.texts = study.ledger.samples.texts(key for pair in self.pairs.values() for key in pair)
        self.pace = Pace(study.limits.concurrency, min(study.limits.poll_seconds, 1))
        self.calls: dict[Future[tuple[Answer, float | None]], tuple[Record, float]] = {}
        self.turned_away, self.seen = Counter[int](), Counter[str]()
        self.succeeded_at, self.streak = -1.0, 0
        self.first_asked: dict[int, float] = {}
        self.error: ProviderError | None = None
        self.was_down = "send" in study.ledger.troubles()

    def launch(self, pool: ThreadPoolExecutor) -> None:
        form = self.study.format
        while (
            self.queue and len(self.calls) < int(self.pace.limit) and time.monotonic() >= self.pace.resume_at
        ):
            request, now = self.queue.popleft(), time.monotonic()
            body = form.body(form.prompt(*(self.texts[key] for key in self.pairs[request.key])))
            self.first_asked.setdefault(request.key, now)
            self.calls[pool.submit(self._ask, request.custom_id, form.url, body)] = request, now

    def _ask(self, custom_id: str, url: str, body: dict[str, Any]) -> tuple[Answer, float | None]:
        """Runs in a worker's thread. An outage is raised, so that it uses up none of a request's attempts."""
        provider = self.study.provider
        try:
            answer, retry_after = provider.ask(custom_id, url, body)
        except ProviderError as error:
            if error.kind != "unclear" or provider.is_down():
                raise
            return Answer(custom_id, reason="connection_lost", message=str(error)), None
        status = answer.status_code or 0
        if status >= 500 and status not in _BUSY and provider.is_down():
            raise ProviderError("unreachable", f"The server answered {status}: {answer.message}")
        return answer, retry_after

    def save(self, timeout: float | None) -> None:
        """Wait for answers and commit them. No call starts before that, so a kill loses only open ones."""
        done, _ = wait(self.calls, timeout, FIRST_COMPLETED)
        results = [result for call in done if (result := self._result(call, *self.calls.pop(call)))]
        if results:
            settle(self.study, self.batch, results)
        if self.was_down and self.succeeded_at >= 0:
            self.was_down = False
            self.study.ledger.clear_trouble("send")

    def _result(
        self, call: Future[tuple[Answer, float | None]], request: Record, asked_at: float
    ) -> tuple[Record, Answer] | None:
        try:
            answer, retry_after = call.result()
        except ProviderError as error:
            # A server that has not come up since its last failure has billed nothing.
            self.seen["cut"] += error.kind == "unclear" and not self.was_down
            self.error = error
            return None
        if answer.status_code in _BUSY and answer.failure == "passing":
            self.turned_away[request.key] += 1
            self.pace.slow_down(asked_at, self.turned_away[request.key], retry_after)
            patient = self.turned_away[request.key] < _TURNED_AWAY_AT_MOST
            if patient and (retry_after or 0) <= _LONGEST_PAUSE:
                self.queue.appendleft(request)
                return None
            if patient or self.succeeded_at < self.first_asked[request.key] or self.study.provider.is_down():
                message = f"The server answered {answer.status_code}: {answer.message}"
                self.error = ProviderError("throttled", message, retry_after=retry_after)
                return None
        self.seen["all"] += 1
        if answer.status_code == 200:
            self.pace.speed_up()
            self.succeeded_at, self.streak = time.monotonic(), 0
        elif answer.failure == "permanent":
            self.seen["rejected"] += 1
        else:
            self.streak += 1
            if self.streak >= min(_FAILURES_IN_A_ROW, self.batch.requests):
                self.error = ProviderError("unclear", f"Call after call fails: {answer.message}")
        return request, answer

    def ending(self) -> str | None:
        """Why no further call is made, if that is so."""
        if self.study.ledger.study().hold:
            return "cancelled"
        if self.error or self.seen["rejected"] > max(self.seen["all"] / 2, _FAILURES_IN_A_ROW):
            return "interrupted"
        # Answers are running longer than was reserved for, so the rest must be claimed anew.
        if self.study.ledger.batches.get(self.batch.key).cost_usd > self.batch.reserved_usd:
            return "completed"
        return None if self.queue or self.calls else "completed"


@contextmanager
def _putting_off_interrupts() -> Iterator[list[int]]:
    """Note a first Ctrl-C or SIGTERM, and pass it on at the end. A second one acts at once."""
    caught: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: handler for number in numbers if (handler := signal.getsignal(number)) is not None}

    def restore() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def note(number: int, _: object) -> None:
        caught.append(number)
        restore()

    for number, handler in handlers.items():
        if handler != signal.SIG_IGN:
            signal.signal(number, note)
    try:
        yield caught
    finally:
        restore()
    for caught_number in caught:
        signal.raise_signal(caught_number)


def ask_live(study: Study, batch: Record) -> None:
    group, status = LiveGroup(study, batch), None
    with _putting_off_interrupts() as interrupted, ThreadPoolExecutor(study.limits.concurrency) as pool:
        while not (interrupted or (status := group.ending())):
            group.launch(pool)
            pause = min(max(group.pace.resume_at - time.monotonic(), 0) or 1, 1)
            if group.calls:
                group.save(pause)
            elif time.monotonic() < group.pace.resume_at:
                time.sleep(pause)
        if interrupted and group.calls:
            study.say(f"Waiting for {len(group.calls)} calls in flight, which are paid for.")
        while group.calls:
            group.save(None)
        close_group(study, batch, group.seen["cut"], status or "interrupted")
    if group.error:
        raise group.error


def close_group(study: Study, batch: Record, cut: int, status: str = "interrupted") -> None:
    """End a live group, `cut` of whose calls may have been billed and have no result in the ledger."""
    reasons = study.ledger.results.gap_reasons(failed_in=batch.key)
    close(
        study,
        batch,
        cut + sum(count for reason, count, _ in reasons if reason == "connection_lost"),
        status=status,
    )
