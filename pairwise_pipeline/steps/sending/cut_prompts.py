"""Noticing that a server cut a prompt short, as Ollama does in silence when its context is too small."""

import re
from collections.abc import Sequence

from pairwise_pipeline.judge.answers import Answer, Outcome, fail
from pairwise_pipeline.ledger.requests import InFlight
from pairwise_pipeline.providers.requests import unescape
from pairwise_pipeline.study.study import OpenStudy

PROMPT_CUT = "prompt_cut"
# Prose has a token for every four or five bytes. Only a prompt with fewer tokens than this is looked into.
_BYTES_PER_TOKEN = 6
_SMALLEST_CONTEXT_BYTES = 2000
# A word takes at least one token. Where words have no spaces between them, so do any two or three characters.
_UNSPACED = "\u0e00-\u0fff\u3040-\u30ff\u3400-\u9fff"
_AT_LEAST_A_TOKEN = re.compile(rf"[{_UNSPACED}]{{1,3}}|[^\s{_UNSPACED}]+")
_MARGIN = 0.9


def discard_cut_prompts(study: OpenStudy, results: Sequence[tuple[InFlight, Answer]]) -> None:
    """Take the verdict from each answer whose usage shows fewer tokens than its texts have words."""
    doubtful = [
        (request, answer)
        for request, answer in results
        if 0 < answer.input_tokens * _BYTES_PER_TOKEN < request.size > _SMALLEST_CONTEXT_BYTES
    ]
    texts = study.ledger.samples.texts(key for r, _ in doubtful for key in (r.first, r.second))
    words = {key: len(_AT_LEAST_A_TOKEN.findall(text)) for key, text in texts.items()}
    contexts = study.ledger.samples.contexts(texts)
    context_words = {
        text: len(_AT_LEAST_A_TOKEN.findall(unescape(text))) for text in {b"", *contexts.values()}
    }
    for_every_pair = len(_AT_LEAST_A_TOKEN.findall(study.settings.trait.context or "")) if doubtful else 0
    for request, answer in doubtful:
        shown = {contexts.get(key, b"") for key in (request.first, request.second)}
        context = for_every_pair + sum(context_words[text] for text in shown)
        if answer.input_tokens < _MARGIN * (words[request.first] + words[request.second] + context):
            message = (
                "The server read only a part of the prompt, so the verdict is not on the whole texts. Give "
                "it a longer context: for Ollama, set OLLAMA_CONTEXT_LENGTH and restart it."
            )
            fail(answer, Outcome.DECLINED, PROMPT_CUT, message)
