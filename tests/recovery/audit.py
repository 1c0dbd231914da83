"""The promises, as comparisons of a study's ledger with the sandbox's own record."""

import json
import re
from collections import Counter

import sqlalchemy as sa

from pairwise_pipeline.ledger.rows import State
from pairwise_pipeline.ledger.schema import answers, batches, requests, texts
from pairwise_pipeline.sandbox.judge import digest


class Audit:
    def __init__(self, study, box):
        def rows(query):
            return study.ledger.execute(query).all()

        self.bill = box.bill()
        self.remote = box.batches()
        self.digests = {key: digest(json.loads(b'"%b"' % data)) for key, data in rows(sa.select(texts))}
        self.requests = {row.key: row for row in rows(sa.select(requests))}
        self.batches = {row.key: row for row in rows(sa.select(batches))}
        self.answers = rows(sa.select(answers.c["batch", "request", "input_tokens", "output_tokens"]))

    def _entry(self, request, batch):
        """An answer as the bill names it."""
        request, batch = self.requests[request], self.batches[batch]
        batch_id = batch.batch_id if batch.route == "batch" else None
        return batch_id, request.custom_id, self.digests[request.first], self.digests[request.second]

    @staticmethod
    def entry(charge):
        return charge.batch_id, charge.custom_id, charge.digest1, charge.digest2

    def wrong(self):
        """Verdicts that the server did not give on those two texts in that order."""
        given = {(*self.entry(charge), charge.verdict) for charge in self.bill}
        held = [(*self._entry(r.key, r.batch), r.verdict) for r in self.requests.values() if r.verdict]
        return [verdict for verdict in held if verdict not in given]

    def missing(self):
        """Billed answers that the ledger does not hold, apart from those that the provider destroyed."""
        kept = Counter(self._entry(answer.request, answer.batch) for answer in self.answers)
        billed = Counter(self.entry(charge) for charge in self.bill if not charge.lost)
        assert not kept - billed, "The ledger holds answers that were never given."
        return billed - kept

    def paid_again(self):
        """For each custom_id, how many usable answers were followed by another charge for that question."""
        last_verdict, again = {}, Counter()
        for charge in self.bill:
            question = (charge.model, *self.entry(charge)[1:])
            again[charge.custom_id] += bool(last_verdict.get(question))
            last_verdict[question] = charge.verdict and not charge.lost
        return +again

    def assert_accounted(self, now):
        """The status's figures are a count of the requests, and no batch runs that the ledger lacks."""
        states = Counter(
            r.state
            for r in self.requests.values()
            if not r.stale and r.state not in (State.VOID, State.NEEDLESS)
        )
        assert now.planned == now.answered + now.in_flight + now.waiting + now.gaps
        assert now.planned == states.total() + now.unpaired
        assert (now.answered, now.in_flight) == (states[State.ANSWERED], states[State.IN_FLIGHT])
        by_token = {batch.token[:12]: batch for batch in self.batches.values()}
        flying = {(r.batch, r.custom_id) for r in self.requests.values() if r.state == State.IN_FLIGHT}
        assert all(self.batches[key].phase not in ("ingested", "abandoned") for key, _ in flying)
        tokens = [re.search("[0-9a-f]{12}", str(remote.metadata))[0] for remote in self.remote]
        assert len(set(tokens)) == len(tokens)
        for remote, token in zip(self.remote, tokens, strict=True):
            batch = by_token[token]
            assert batch.phase == "ingested" or {(batch.key, id_) for id_ in remote.custom_ids} <= flying
