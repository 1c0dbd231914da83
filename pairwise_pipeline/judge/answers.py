"""What came back for one request, from any provider."""

from collections.abc import Iterable
from enum import StrEnum

import msgspec

from pairwise_pipeline.judge.prices import Surcharge
from pairwise_pipeline.judge.verdicts import BARE_ANSWERS, last_word, split_thinking


class Outcome(StrEnum):
    """How one attempt at a request ended. Only the first three are billed."""

    VERDICT = "verdict"
    UNUSABLE = "unusable"  # an answer with no verdict; a second try may bring one
    DECLINED = "declined"  # an answer with no verdict, which a second try would only repeat
    EXPIRED = "expired"
    CANCELLED = "cancelled"
    BUSY = "busy"  # turned away for now, with nothing wrong in the request
    FAILED = "failed"  # a fault that may pass
    REJECTED = "rejected"  # a fault that sending it again will not cure
    NO_LOGPROBS = "no_logprobs"  # rejected only because it asked for token probabilities


BILLED = frozenset({Outcome.VERDICT, Outcome.UNUSABLE, Outcome.DECLINED})


class Answer(msgspec.Struct, gc=False):
    """Without a verdict, `reason` and `message` say why."""

    custom_id: str | None
    outcome: Outcome
    model: str | None = None
    # Cached and cache-write tokens are parts of the input, and reasoning tokens are part of the output.
    input_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    verdict: int | None = None
    content: str | None = None
    thoughts: str | None = None
    # The probability of the verdict that was given.
    probability: float | None = None
    # The log-odds that the first sample is the better, which are always finite.
    log_odds: float | None = None
    # 1 for SLIGHT, 2 for CLEAR and 3 for LARGE.
    margin: int | None = None
    reason: str | None = None
    message: str | None = None
    surcharge: Surcharge | None = None


_MESSAGES = {
    "cut_off": "The answer reached the output cap before its verdict. Raise max_output_tokens.",
    "content_filter": "The provider's content filter stopped the answer.",
    "refusal": "The model declined to answer.",
    "no_verdict": "The answer holds no verdict tag of the judge's own.",
    "only_thoughts": "The answer is empty, and the server put all the text in its reasoning field. "
    "Check the server's reasoning parser, or switch reasoning off.",
    "conflicting_verdicts": "The answer names both samples, or takes its verdict back.",
    "conflicting_lines": "Two lines with this id name different samples.",
    "unreadable_line": "A line of the file is not a whole result.",
    "missing": "No result file has a readable line for this request.",
    "batch_expired": "The batch expired with no result for this request.",
    "batch_cancelled": "The batch was cancelled with no result for this request.",
}
# Looking up an enum's member takes long enough to show in a file of 50,000 lines.
_VERDICT = Outcome.VERDICT
_ABSENCES = {Outcome.EXPIRED: "batch_expired", Outcome.CANCELLED: "batch_cancelled"}


def fail(answer: Answer, outcome: Outcome, reason: str, message: str | None = None) -> None:
    """PostgreSQL cannot store a NUL, so none is kept in any text."""
    answer.outcome, answer.reason, answer.verdict = outcome, reason.replace("\0", ""), None
    answer.probability = answer.log_odds = answer.margin = None
    answer.message = (message or _MESSAGES.get(reason, "The provider gave no message.")).replace("\0", "")


def conclude(answer: Answer, text: str, thoughts: str = "", stopped: str | None = None) -> None:
    """Fill in a billed answer from what the model wrote. `stopped` is the reason if it did not finish."""
    if (bare := BARE_ANSWERS.get(text)) and not thoughts:
        answer.outcome, answer.content, answer.verdict, answer.margin = _VERDICT, text, bare[0], bare[1]
        return
    thinking, text = split_thinking(text.replace("\0", ""))
    # Some servers file a reply that has no thinking under their reasoning field.
    misfiled = None if text or stopped else BARE_ANSWERS.get(thoughts.strip())
    found = bare or misfiled or last_word(text, finished=not stopped)
    thoughts = (thoughts or thinking).replace("\0", "")
    answer.content, answer.thoughts = text or None, thoughts or None
    if not isinstance(found, str):
        answer.outcome = _VERDICT
        answer.verdict, answer.margin = found
    elif thoughts and not (text or stopped):
        fail(answer, Outcome.UNUSABLE, "no_verdict", _MESSAGES["only_thoughts"])
    else:
        fail(answer, Outcome.UNUSABLE, stopped or found)


def one_per_request(answers: Iterable[Answer]) -> dict[str | None, Answer]:
    """Answers by custom_id. Of two lines for one id the better counts; two verdicts must agree."""
    best: dict[str | None, Answer] = {}
    for answer in answers:
        earlier = best.setdefault(answer.custom_id, answer)
        if earlier is answer or earlier.reason == "conflicting_lines":
            continue
        if earlier.verdict and answer.verdict and earlier.verdict != answer.verdict:
            fail(earlier, Outcome.UNUSABLE, "conflicting_lines")
        elif not earlier.verdict and answer.outcome in BILLED:
            best[answer.custom_id] = answer
    return best


def missing(outcome: Outcome = Outcome.FAILED) -> Answer:
    """The answer that stands in for a request with no result line. `outcome` is how its batch ended."""
    reason = _ABSENCES.get(outcome, "missing")
    return Answer(None, outcome, reason=reason, message=_MESSAGES[reason])
