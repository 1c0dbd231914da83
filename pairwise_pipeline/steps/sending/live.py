"""The live and flex routes: a group of claimed requests through the synchronous API."""

import re
import signal
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager

from pairwise_pipeline.judge.answers import BILLED, Answer, Outcome
from pairwise_pipeline.ledger.requests import InFlight
from pairwise_pipeline.ledger.rows import Activity, Batch, Hold, Route
from pairwise_pipeline.policy.approval import RETRY
from pairwise_pipeline.policy.routes import hurried_route
from pairwise_pipeline.providers.base import BatchState, Fault, ProviderError, Refusal
from pairwise_pipeline.steps.sending.cut_prompts import PROMPT_CUT
from pairwise_pipeline.steps.sending.outcomes import ALMOST_ALL, close, record_results
from pairwise_pipeline.steps.sending.pace import FlexPace, Pace
from pairwise_pipeline.study.study import OpenStudy

_CONNECTION_LOST = "connection_lost"
_TURNED_AWAY_AT_MOST = 6
_FAILURES_IN_A_ROW = 20
_LONGEST_PAUSE = 120
_FLEX_PATIENCE_SECONDS = 900
# The status of a flex group that got no answer in that time.
NO_ROOM = "no_room"

# An answer, and how long the server asks callers to wait.
Reply = tuple[Answer, float | None]


class LiveGroup:
    def __init__(self, study: OpenStudy, batch: Batch) -> None:
        self.study, self.batch, self.client, self.prompt = study, batch, study.client, study.format.prompt_for
        self.queue = deque(study.ledger.requests.in_flight(batch))
        self.texts = study.escaped_texts({key for r in self.queue for key in (r.first, r.second)})
        contexts = study.escaped_contexts([r.first for r in self.queue], [r.second for r in self.queue])
        self.contexts = dict(zip((r.custom_id for r in self.queue), contexts, strict=False))
        self.flex, poll_seconds = batch.route == Route.FLEX, study.limits.poll_seconds
        self.pace: Pace | FlexPace = (
            FlexPace(batch.calls_at_once, min(poll_seconds, 5))
            if self.flex
            else Pace(batch.calls_at_once, min(poll_seconds, 1))
        )
        self.looked_at_deadline = time.monotonic()
        self.calls: dict[Future[Reply], tuple[InFlight, float]] = {}
        self.turned_away, self.outcomes = Counter[int](), Counter[Outcome]()
        self.failures_in_a_row = self.broken_calls = 0
        # Set when no further call is to be made, with the error if that is the provider's doing.
        self.halted = False
        self.error: ProviderError | None = None
        self.was_down = Activity.SEND in study.ledger.troubles()
        self.answered_before = study.ledger.batches.answered()

    def launch(self, pool: ThreadPoolExecutor) -> None:
        while self.queue and len(self.calls) < self.pace.room():
            request, now = self.queue.popleft(), time.monotonic()
            contexts = self.contexts.get(request.custom_id, (b"", b""))
            prompt = self.prompt(self.texts[request.first], self.texts[request.second], contexts)
            self.calls[pool.submit(self._ask, request.custom_id, prompt)] = request, now

    def _ask(self, custom_id: str, prompt: str) -> Reply:
        """Runs in a worker's thread. An outage is raised, so that it uses up none of a request's attempts."""
        try:
            answer, retry_after = self.client.ask(custom_id, prompt, self.flex)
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
            if isinstance(self.pace, FlexPace):
                self.queue.append(request)
                return None
            return (
                (request, answer) if self._uses_an_attempt(request, answer, retry_after, self.pace) else None
            )
        if self.flex and (answer.surcharge or _bars_flex(answer)):
            self._stop_using_flex(answer)
            if not answer.surcharge:
                return None
        if answer.outcome in BILLED:
            self.pace.speed_up()
            self.failures_in_a_row = 0
        elif answer.outcome == Outcome.FAILED:
            self.failures_in_a_row += 1
            if self.failures_in_a_row >= min(_FAILURES_IN_A_ROW, self.batch.requests):
                self.error = ProviderError(Fault.UNCLEAR, f"Call after call fails: {answer.message}")
        return request, answer

    def _stop_using_flex(self, answer: Answer) -> None:
        """Stragglers and a deadline go on without it. A study that chose flex waits for a person."""
        study, self.halted = self.study, True
        cause = "it served a call at a higher price" if answer.surcharge else answer.message
        with study.ledger.writing():
            study.ledger.batches.update(self.batch.key, refusal=Refusal.NO_FLEX)
            if study.route == Route.FLEX and not study.ledger.study().hold:
                message = (
                    f"The server does not give the flex tier ({cause}). Nothing more is sent. Allow it, "
                    f'or set route = "batch". Then use {RETRY}.'
                )
                study.ledger.update_study(hold=Hold.FAILED, hold_message=message)

    def _uses_an_attempt(
        self, request: InFlight, answer: Answer, retry_after: float | None, pace: Pace
    ) -> bool:
        """Whether a request that was turned away seems to be at fault itself. If not, it is asked again."""
        self.turned_away[request.key] += 1
        long_wait = (retry_after or 0) > _LONGEST_PAUSE
        if not long_wait and pace.slowdowns < _TURNED_AWAY_AT_MOST:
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
        if not (self.queue or self.calls):
            return "completed"
        return self._flex_ending(self.pace) if isinstance(self.pace, FlexPace) else None

    def _flex_ending(self, pace: FlexPace) -> str | None:
        now = time.monotonic()
        if self.study.deadline and now > self.looked_at_deadline + min(self.study.limits.poll_seconds, 60):
            self.looked_at_deadline = now
            if hurried_route(self.study, self.study.snapshot()) == Route.LIVE:
                return "interrupted"
        if now > pace.answered_at + _FLEX_PATIENCE_SECONDS:
            # The run ends, so that it holds up no other. The next one carries on waiting.
            self.error = ProviderError(Fault.THROTTLED, "The flex tier has no room")
            return NO_ROOM
        return None


def _bars_flex(answer: Answer) -> bool:
    return answer.outcome == Outcome.REJECTED and bool(
        re.search(r"(?i)flex|service.?tier", answer.message or "")
    )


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
