"""What we assume about a provider, tried on whatever server its variables name."""

import io
import time
from importlib.resources import files
from typing import NamedTuple
from uuid import uuid4

import pandas as pd

from pairwise_pipeline.judge.answers import BILLED, Outcome
from pairwise_pipeline.judge.prices import Prices
from pairwise_pipeline.providers import economical
from pairwise_pipeline.providers.base import Absent, BatchState, Fault, Intent, ProviderError, RemoteBatch
from pairwise_pipeline.providers.models import same_model
from pairwise_pipeline.providers.requests import escape
from pairwise_pipeline.study.settings import LimitSettings
from simulation.lab import Lab

BUDGET_USD = 0.25
_TWO_DAYS = 49 * 3600


class Finding(NamedTuple):
    assumption: str
    holds: bool
    seen: str


class Trial:
    """A study of 24 requests, one live call, and two batches of two requests."""

    def __init__(self, folder, model, pause):
        with files("pairwise_pipeline").joinpath("example/samples.csv").open("rb") as file:
            self.texts = pd.read_csv(file).text[:8].tolist()
        self.lab, self.pause, self.answers = Lab(folder), pause, []
        self.lab.write_samples({f"S{n}": text for n, text in enumerate(self.texts)})
        limits = {"budget_usd": BUDGET_USD, "poll_seconds": pause, "listing_lag_seconds": None}
        self.lab.set(judge={"model": model, **economical(model)}, limits=limits)

    def findings(self):
        with self.lab.open() as self.study:
            self.client, self.dialect, self.form = self.study.client, self.study.dialect, self.study.format
            for check in (self._live_call, self._cancel, self._lost_reply, self._study):
                try:
                    yield from check()
                except ProviderError as error:
                    yield Finding("Every call succeeds", False, str(error))
                    return

    @property
    def spent_usd(self):
        total = self.lab.status().spent_usd
        for route, a in self.answers:
            usage = a.input_tokens, a.cached_tokens, a.cache_write_tokens, a.output_tokens
            prices = Prices(self.dialect.tariff, route, time.time())
            total += prices.costs([usage])[0] * prices.factor(a.surcharge)
        return total

    def _live_call(self):
        answer, _ = self.client.ask("live", prompt := self.form.prompt(*self.texts[:2]))
        self.answers.append(("live", answer))
        yield Finding(
            "A live call gives a verdict", bool(answer.verdict), answer.message or repr(answer.content)
        )
        sure = f"log_odds {answer.log_odds}, margin {answer.margin}"
        yield Finding("It says how sure it is", answer.log_odds is not None or bool(answer.margin), sure)
        most = len(prompt.encode()) + self.dialect.extra_input_tokens
        within = 0 < answer.input_tokens <= most and 0 < answer.output_tokens <= self.dialect.output_cap
        usage = f"{answer.input_tokens} tokens in, of {most}; {answer.output_tokens} out"
        yield Finding("Its usage is within what the budget reserves", within, usage)

    def _create(self):
        token, texts = uuid4().hex, [escape(text) for text in self.texts[:2]]
        lines = self.form.lines(["a", "b"], texts, texts[::-1], token)
        intent = Intent(token, 2, self.client.stage(token, lines))
        return intent, self.client.create(intent, lines).id

    def _collect(self, batch_id):
        since = time.time()
        while True:
            try:
                batch = self.client.retrieve(batch_id)
                if batch.state.ended and not (batch.results_pending and time.time() < since + _TWO_DAYS):
                    break
            except ProviderError as error:
                if not (error.passes or error.fault == Fault.MISSING) or time.time() > since + _TWO_DAYS:
                    raise
            time.sleep(self.pause)
        answers = []
        for result in batch.results.values():
            self.client.download(batch_id, result, file := io.BytesIO())
            answers += self.dialect.decode(io.BytesIO(file.getvalue()))
        self.answers += [("batch", answer) for answer in answers]
        return batch, answers

    def _cancel(self):
        intent, batch_id = self._create()
        self.client.cancel(batch_id)
        batch, answers = self._collect(batch_id)
        outcomes = [answer.outcome for answer in answers]
        seen = f"{batch.word}, {batch.completed} answered, lines: {', '.join(outcomes) or 'none'}"
        # It may have finished before the cancel arrived.
        ended_well = batch.state in (BatchState.CANCELLED, BatchState.COMPLETED)
        known_lines = set(outcomes) <= {*BILLED, Outcome.CANCELLED}
        yield Finding("A cancel ends a batch, and no line of it fails", ended_well and known_lines, seen)
        if self.dialect.limits.keeps_partial_results:
            kept = sum(outcome in BILLED for outcome in outcomes)
            yield Finding("What was answered before a cancel is delivered", kept == batch.completed, seen)
        self.client.discard(intent, batch_id, batch.results)

    def _lost_reply(self):
        """The search is made as if the reply had been lost, and is checked against that reply."""
        (intent, batch_id), began, lag = self._create(), time.time(), LimitSettings().lag
        while not isinstance(found := self.client.find(intent), RemoteBatch):
            if time.time() > began + lag and (isinstance(found, Absent) or found.needs_person):
                break
            intent = intent._replace(handle=found.handle)
            time.sleep(self.pause)
        holds = isinstance(found, RemoteBatch) and found.id == batch_id
        seen = f"{'found' if holds else found} after {time.time() - began:.0f} s"
        yield Finding("A batch whose create reply was lost is found", holds, seen)

        batch, answers = self._collect(batch_id)
        ids = sorted(str(answer.custom_id) for answer in answers if answer.verdict)
        yield Finding("Each request has one line, under its own id", ids == ["a", "b"], f"verdicts for {ids}")
        yield Finding("The batch counts them", batch.completed == len(ids), f"it counts {batch.completed}")
        self.client.discard(intent, batch_id, batch.results)
        try:
            self.client.download(batch_id, batch.results.get("output", batch_id), io.BytesIO())
            gone, seen = False, "they can still be downloaded"
        except ProviderError as error:
            gone, seen = error.fault == Fault.MISSING, str(error)
        yield Finding("Deleted results are gone", gone, seen)

    def _study(self):
        self.lab.begin()
        now = self.lab.follow(2 * _TWO_DAYS, self.pause)
        seen = f"{now.answered} of {now.planned} answered. {now.next_step}"
        yield Finding("A study is answered in one batch", not now.provisional and len(now.batches) == 1, seen)
        if not now.answered:
            return
        judgments = self.lab.table("judgments")
        sure = (judgments.log_odds.notna() | judgments.margin.notna()).sum()
        yield Finding("Batch answers say how sure they are", sure == now.answered, f"{sure} of them do")
        written, seen = judgments.cache_write_tokens.sum(), f"${now.unconfirmed_usd:.4f} is unconfirmed"
        yield Finding("Every answer states its usage", not now.unconfirmed_usd, seen)
        yield Finding("Nothing is written to the cache", not written, f"{written} tokens were")
        names = sorted({*judgments.model, *(answer.model for _, answer in self.answers if answer.verdict)})
        one_model = all(same_model(names[0], name) for name in names)
        yield Finding("Live and batch answers name the same model", one_model, ", ".join(names))
        yield Finding("The study has no warning", not now.warnings, " ".join(now.warnings) or "it has none")
