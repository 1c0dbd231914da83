"""The samples' texts and contexts as they go to the judge."""

from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from pairwise_pipeline.ledger.samples import Version
from pairwise_pipeline.providers.requests import escape
from pairwise_pipeline.readers.pupils.masking import hide_names
from pairwise_pipeline.readers.pupils.names import Writer
from pairwise_pipeline.study.pupils import Pupils
from pairwise_pipeline.study.study import OpenStudy
from pairwise_pipeline.wording import counted


class Sent(NamedTuple):
    """The lists have an entry for each sample. A context is escaped, and empty where there is none."""

    texts: list[str]
    escaped: list[bytes]
    contexts: list[bytes]
    digests: list[str]
    # The digest before names were replaced, and the number of those names.
    originals: list[str]
    names: list[int]
    notes: list[str]


def short_digest(data: bytes) -> str:
    return sha256(data).hexdigest()[:32]


def _digest(escaped: bytes, context: bytes) -> str:
    """A verdict depends on the context too, so a text with a new context is a new text."""
    return short_digest(escaped + b"\n" + short_digest(context).encode() if context else escaped)


def without_names(pupils: Pupils) -> tuple[list[str], list[str], list[int]]:
    """The texts, the contexts, and the number of names that each text lost."""
    texts, contexts = pupils.samples["text"].tolist(), pupils.contexts
    each_once = list(set(contexts) - {""})
    writers = [*pupils.writers, *[Writer()] * len(each_once)]
    masked, names = hide_names([*texts, *each_once], writers, pupils.known)
    replaced = dict(zip(each_once, masked[len(texts) :], strict=True))
    return masked[: len(texts)], [replaced.get(each, "") for each in contexts], names[: len(texts)]


def texts_to_send(study: OpenStudy, pupils: Pupils, versions: Sequence[Version]) -> Sent:
    texts, contexts = pupils.samples["text"].tolist(), _escaped(pupils.contexts)
    escaped = list(map(escape, texts))
    originals = list(map(_digest, escaped, contexts, strict=True))
    sent = Sent(texts, escaped, contexts, originals.copy(), originals, [0] * len(texts), [])
    if study.settings.samples.mask_names:
        masked, masked_contexts, names = without_names(pupils)
        for at, (text, context) in enumerate(zip(masked, _escaped(masked_contexts), strict=True)):
            if names[at] or context != contexts[at]:
                _put(sent, at, text, context, names[at])
    if study.ledger.study().started_at and study.ledger.requests.bind_judge():
        _keep_as_first_sent(study, pupils.samples["ID"].tolist(), sent, versions)
    return sent


def _escaped(contexts: list[str]) -> list[bytes]:
    escaped = {context: escape(context) for context in set(contexts)}
    return [escaped[context] for context in contexts]


def _put(sent: Sent, at: int, text: str, context: bytes, names: int) -> None:
    sent.texts[at], sent.escaped[at], sent.contexts[at], sent.names[at] = text, escape(text), context, names
    sent.digests[at] = _digest(sent.escaped[at], context)


def _keep_as_first_sent(study: OpenStudy, ids: list[str], sent: Sent, versions: Sequence[Version]) -> None:
    """A change of the roster, or of mask_names, must not cost a started study its verdicts."""
    asked = study.ledger.requests.samples_set_aside()
    # Of several versions of one text, the current one wins, or else the latest that was asked about.
    versions = sorted((v for v in versions if v.current or v.key in asked), key=lambda v: v.current)
    by_text = {version.original: version for version in versions}
    by_id = {(version.id, version.original): version for version in versions}
    earlier = (
        by_id.get((id_, text)) or by_text.get(text) for id_, text in zip(ids, sent.originals, strict=True)
    )
    kept = {
        at: version for at, version in enumerate(earlier) if version and version.digest != sent.digests[at]
    }
    if named := sum(sent.names[at] > version.names for at, version in kept.items()):
        sent.notes.append(
            f"The study has started, so it keeps {counted(named, 'text')} with names that are now known. "
            "`pairwise init --like` makes a study without them."
        )
    keys = [version.key for version in kept.values()]
    texts, contexts = study.ledger.samples.texts(keys), study.ledger.samples.contexts(keys)
    for at, version in kept.items():
        _put(sent, at, texts[version.key], contexts.get(version.key, b""), version.names)
