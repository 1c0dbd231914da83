"""The batch history as bars: what each batch answered, what expired, and what was sent again."""

from collections import defaultdict
from typing import Any, NamedTuple

from pairwise_pipeline.providers.base import BatchState
from pairwise_pipeline.wording import counted

BATCHES_LISTED = 30
BatchRow = dict[str, Any]


class BatchBar(NamedTuple):
    name: str
    round: int
    status: str
    is_retry: bool
    note: str
    requests: int
    # Requests by outcome: answered, expired, failed, stopped and open.
    parts: dict[str, int]
    cost_usd: float
    unconfirmed_usd: float
    batch_id: str = ""
    error: str | None = None


class History(NamedTuple):
    # Where there are too many batches to list: like ones added up, round by round.
    totals: list[BatchBar]
    # Every batch, or else the first of those that fell short or were retries.
    listed: list[BatchBar]
    eventful: int
    expired: int
    retries: int


def history(batches: list[BatchRow]) -> History:
    names = {b["batch_id"]: f"{_kind(b).capitalize()} {n:,}" for n, b in enumerate(batches, 1)}
    eventful = [b for b in batches if b["retry_of"] or (b["ingested"] and b["answered"] < b["requests"])]
    few = len(batches) <= BATCHES_LISTED
    retried_by = defaultdict[str, list[str]](list)
    for batch in batches:
        retried_by[batch["retry_of"]].append(names[batch["batch_id"]].lower())

    def single(batch: BatchRow) -> BatchBar:
        notes = [f"retry of {names[batch['retry_of']].lower()}"] if batch["retry_of"] else []
        if later := retried_by[batch["batch_id"]]:
            notes.append(
                f"gaps resent in {later[0]}" + (f" and {len(later) - 1:,} more" if later[1:] else "")
            )
        bar = _bar(names[batch["batch_id"]], "; ".join(notes), [batch])
        return bar._replace(batch_id=batch["batch_id"], error=batch["error"])

    return History(
        totals=[] if few else _totals(batches),
        # A round's retry can go out after the next round.
        listed=sorted(map(single, batches if few else eventful[:BATCHES_LISTED]), key=lambda bar: bar.round),
        eventful=len(eventful),
        expired=sum(batch["state"] == BatchState.EXPIRED for batch in batches),
        retries=sum(bool(batch["retry_of"]) for batch in batches),
    )


def _kind(batch: BatchRow) -> str:
    return "batch" if batch["route"] == "batch" else f"{batch['route']} group"


def _state(batch: BatchRow) -> str:
    """In our words. A batch's status is in the provider's, but a live group's is our own."""
    return str(batch["state" if batch["route"] == "batch" else "status"] or "sent").replace("_", " ")


def _totals(batches: list[BatchRow]) -> list[BatchBar]:
    alike = defaultdict[tuple[Any, ...], list[BatchRow]](list)
    for batch in batches:
        alike[batch["round"], bool(batch["retry_of"]), _kind(batch), _state(batch)].append(batch)
    bars = []
    for (_, retry, kind, _), group in sorted(alike.items()):
        name = counted(len(group), kind, "batches" if kind == "batch" else f"{kind}s")
        bars.append(_bar(name, "retries" if retry else "", group))
    return bars


def _bar(name: str, note: str, batches: list[BatchRow]) -> BatchBar:
    parts = dict.fromkeys(("answered", "expired", "failed", "stopped", "open"), 0)
    for batch in batches:
        parts["answered"] += batch["answered"]
        parts["expired"] += batch["expired"]
        rest = batch["requests"] - batch["answered"] - batch["expired"]
        failed = batch["unusable"] + batch["rejected"]
        if batch["ingested"] and _state(batch) not in (BatchState.CANCELLED, "interrupted"):
            failed = rest
        parts["failed"] += failed
        parts["stopped" if batch["ingested"] else "open"] += rest - failed
    first = batches[0]
    return BatchBar(
        name=name,
        round=first["round"],
        status=_state(first),
        is_retry=bool(first["retry_of"]),
        note=note,
        requests=sum(parts.values()),
        parts={outcome: count for outcome, count in parts.items() if count},
        cost_usd=sum(batch["cost_usd"] for batch in batches),
        unconfirmed_usd=sum(batch["unconfirmed_usd"] for batch in batches),
    )
