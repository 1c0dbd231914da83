"""The live route: a group of claimed requests through the synchronous API."""

import signal
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager

from pairwise_pipeline.judge.answers import BILLED, Answer, Outcome
from pairwise_pipeline.ledger.requests import InFlight
from pairwise_pipeline.ledger.rows import Activity, Batch
from pairwise_pipeline.providers.base import BatchState, Fault, ProviderError
from pairwise_pipeline.steps.sending.cut_prompts import PROMPT_CUT
from pairwise_pipeline.steps.sending.outcomes import ALMOST_ALL, close, record_results
from pairwise_pipeline.study.study import OpenStudy

_CONNECTION_LOST = "connection_lost"
_TURNED_AWAY_AT_MOST = 6
_FAILURES_IN_A_ROW = 20
_LONGEST_PAUSE = 120

# An answer, and how long the server asks callers to wait.
Reply = tuple[Answer, float | None]


class Pace:
    """How many calls may be in flight: halved when the server is busy, and regained slowly."""

    def __init__(self, most: int, base_wait: float) -> None:
        self._most, self._base_wait = most, base_wait
        self.limit, self.resume_at, self._slowed_at = float(most), 0.0, -1.0
        # How often it has slowed down since the server last answered.
        self.slowdowns = 0

    def speed_up(self) -> None:
        self.limit, self.slowdowns = min(self.limit + 0.1 / self.limit, self._most), 0

    def slow_down(self, asked_at: float, retry_after: float | None) -> None:
        now = time.monotonic()
        # Calls that were already under way do not count against the new limit.
        if asked_at > self._slowed_at:
            self.limit, self._slowed_at, self.slowdowns = max(self.limit / 2, 1), now, self.slowdowns + 1
        pause = self._base_wait * 2 ** max(self.slowdowns - 1, 0) if retry_after is None else retry_after
        self.resume_at = max(self.resume_at, now + pause)


class LiveGroup:
    def __init__(self, study: OpenStudy, batch: Batch) -> None:
        self.study, self.batch, self.client, self.prompt = study, batch, study.client, study.format.prompt_for
        self.queue = deque(study.ledger.requests.in_flight(batch))
        self.texts = study.escaped_texts({key for r in self.queue for key in (r.first, r.second)})
        contexts = study.escaped_contexts([r.first for r in self.queue], [r.second for r in self.queue])
        self.contexts = dict(zip((r.custom_id for r in self.queue), contexts, strict=False))
        self.pace = Pace(batch.calls_at_once, min(study.limits.poll_seconds, 1))
        self.calls: dict[Future[Reply], tuple[InFlight, float]] = {}
        self.turned_away, self.outcomes = Counter[int](), Counter[Outcome]()
        self.failures_in_a_row = self.broken_calls = 0
        # Set when no further call is to be made, with the error if that is the provider's doing.
        self.halted = False
        self.error: ProviderError | None = None
        self.was_down = Activity.SEND in study.ledger.troubles()
        self.answered_before = study.ledger.batches.answered()

    def launch(self, pool: ThreadPoolExecutor) -> None:
        while (
            self.queue and len(self.calls) < int(self.pace.limit) and time.monotonic() >= self.pace.resume_at
        ):
            request, now = self.queue.popleft(), time.monotonic()
            contexts = self.contexts.get(request.custom_id, (b"", b""))
            prompt = self.prompt(self.texts[request.first], self.texts[request.second], contexts)
            self.calls[pool.submit(self._ask, request.custom_id, prompt)] = request, now

    def _ask(self, custom_id: str, prompt: str) -> Reply:
        """Runs in a worker's thread. An outage is raised, so that it uses up none of a request's attempts."""
        try:
            answer, retry_after = self.client.ask(custom_id, prompt)
        except ProviderError as error:
            if error.fault != Fault.UNCLEAR or self.client.is_down():
                raise
            return Answer(custom_id, Outcome.FAILED, reason=_CONNECTION_LOST, message=str(error)), None
        if answer.outcome == Outcome.FAILED and self.client.is_down():
            raise ProviderError(Fault.UNREACHABLE, f"The server is failing: {answer.message}")
        return answer, retry_after

    def save(self, timeout: float | None) -> None:
        """Wait for answers and commit them. No call starts before that, so a kill loses only open ones."""
        done, _ = wait(self.calls, timeout, FIRST_COMPLETED)
        results = [result for call in done if (result := self._result(call, *self.calls.pop(call)))]
        if results:
            self.halted |= record_results(self.study, self.batch, results)
            self.outcomes.update(answer.outcome for _, answer in results)
            self.halted |= any(a.reason == PROMPT_CUT or a.outcome == Outcome.NO_LOGPROBS for _, a in results)
        if self.was_down and self.outcomes[Outcome.VERDICT]:
            self.was_down = False
            self.study.ledger.clear_trouble(Activity.SEND)

    def _result(
        self, call: Future[Reply], request: InFlight, asked_at: float
    ) -> tuple[InFlight, Answer] | None:
        try:
            answer, retry_after = call.result()
        except ProviderError as error:
            self.broken_calls += error.fault == Fault.UNCLEAR
            self.error = error
            return None
        if answer.outcome == Outcome.BUSY:
            self.pace.slow_down(asked_at, retry_after)
            return (request, answer) if self._uses_an_attempt(request, answer, retry_after) else None
        if answer.outcome in BILLED:
            self.pace.speed_up()
            self.failures_in_a_row = 0
        elif answer.outcome == Outcome.FAILED:
            self.failures_in_a_row += 1
            if self.failures_in_a_row >= min(_FAILURES_IN_A_ROW, self.batch.requests):
                self.error = ProviderError(Fault.UNCLEAR, f"Call after call fails: {answer.message}")
        return request, answer

    def _uses_an_attempt(self, request: InFlight, answer: Answer, retry_after: float | None) -> bool:
        """Whether a request that was turned away seems to be at fault itself. If not, it is asked again."""
        self.turned_away[request.key] += 1
        long_wait = (retry_after or 0) > _LONGEST_PAUSE
        if not long_wait and self.pace.slowdowns < _TURNED_AWAY_AT_MOST:
            if self.turned_away[request.key] >= _TURNED_AWAY_AT_MOST:
                return True
            # At the back, it keeps no other request waiting.
            self.queue.append(request)
            return False
        # When only a few requests are left of many that were answered, the cause may lie in those few.
        answered = self.answered_before + self.outcomes[Outcome.VERDICT]
        few = max(_FAILURES_IN_A_ROW, answered / 10) if answered else 0
        at_fault = len(self.queue) < few and not self.client.is_down()
        if at_fault and not long_wait:
            # The next group starts from a short pause again.
            self.halted = True
        else:
            message = f"The server is busy: {answer.message}"
            self.error = ProviderError(Fault.THROTTLED, message, retry_after=retry_after)
        return at_fault

    def ending(self) -> str | None:
        """Why no further call is made, if that is so."""
        if self.study.ledger.study().hold:
            return "cancelled"
        total, useless = (
            self.outcomes.total(),
            self.outcomes[Outcome.UNUSABLE] + self.outcomes[Outcome.DECLINED],
        )
        rejected = self.outcomes[Outcome.REJECTED] > max(total / 2, _FAILURES_IN_A_ROW)
        if self.error or self.halted or rejected or useless > max(ALMOST_ALL * total, _FAILURES_IN_A_ROW):
            return "interrupted"
        # Only a server that ignores the output cap can do this.
        if self.study.ledger.batches.get(self.batch.key).cost_usd > self.batch.reserved_usd:
            return "interrupted"
        return None if self.queue or self.calls else "completed"


@contextmanager
def _putting_off_interrupts() -> Iterator[list[int]]:
    """A first Ctrl-C or SIGTERM is passed on at the end, so that paid calls finish. A second acts at once."""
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


def ask_live(study: OpenStudy, batch: Batch) -> None:
    group, status = LiveGroup(study, batch), None
    with _putting_off_interrupts() as interrupted, ThreadPoolExecutor(batch.calls_at_once) as pool:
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
        close_group(study, batch, group.broken_calls, status or "interrupted")
    if group.error:
        raise group.error


def close_group(study: OpenStudy, batch: Batch, broken_calls: int, status: str = "interrupted") -> None:
    """End a live group. `broken_calls` may have been billed, and have no result in the ledger."""
    reasons = study.ledger.results.gap_reasons(failed_in=batch.key)
    unread = sum(gap.requests for gap in reasons if gap.reason == _CONNECTION_LOST)
    state = BatchState.CANCELLED if status == "cancelled" else BatchState.COMPLETED
    close(study, batch, broken_calls + unread, status=status, state=state)
