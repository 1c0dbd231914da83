"""Keeping a study to one model. A provider can put another behind its name, and only the answers tell."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from pairwise_pipeline.judge.answers import Answer, Outcome
from pairwise_pipeline.ledger.rows import OTHER_MODEL, Batch, State, StudyRow
from pairwise_pipeline.providers.models import same_model
from pairwise_pipeline.study.study import OpenStudy


def _own_models(record: StudyRow) -> list[str]:
    """A study on an older one's scale must have the same judge from its first verdict on."""
    return record.models or (record.anchor or {}).get("models") or []


def _sort_out(known: list[str], names: Counter[str | None]) -> tuple[list[str], set[str]]:
    """The study's own models once these have answered, and the names that belong to none of them."""
    own, others = list(known), set[str]()
    # If the very first verdicts come from two models, the study is that of the commoner.
    for name, _ in names.most_common():
        if not name or name in own:
            continue
        if match := next((model for model in own if same_model(model, name)), None):
            # The name with a date is kept, so that a later snapshot is noticed.
            own[own.index(match)] = max(match, name, key=len)
        elif own:
            others.add(name)
        else:
            own.append(name)
    return own, others


def record_verdicts(study: OpenStudy, batch: Batch, verdicts: Sequence[tuple[int, Answer]]) -> bool:
    """Those of another model are held back as gaps, for a person to decide on. Returns whether any are."""
    ledger, record = study.ledger, study.ledger.study()
    names = Counter(answer.model for _, answer in verdicts)
    own, others = _sort_out(_own_models(record), names)
    if names.keys() - others and own != (record.models or []):
        ledger.update_study(models=own)

    alike = defaultdict[tuple[str | None, int], list[int]](list)
    for key, answer in verdicts:
        alike[answer.model, answer.verdict or 0].append(key)
    for (name, verdict), keys in alike.items():
        if name in others:
            message = f"The model that answers has changed from {own[0]} to {name}."
            ledger.requests.fail(keys, batch.key, State.GAP, Outcome.VERDICT, OTHER_MODEL, message)
            ledger.requests.update(keys, held_verdict=verdict)
        else:
            ledger.requests.answer(keys, verdict)
    return bool(others)


def accept_other_models(study: OpenStudy) -> None:
    """A person says that they are the same judge. Their verdicts count, and so will their later ones."""
    ledger = study.ledger
    if others := ledger.requests.accept_held_verdicts():
        ledger.update_study(models=list(dict.fromkeys([*_own_models(ledger.study()), *others])))
