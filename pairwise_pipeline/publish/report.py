"""A study's report page. It is made to be shared, so folders, addresses and anything about keys stay out."""

from dataclasses import asdict
from pathlib import PureWindowsPath
from typing import Any

from pairwise_pipeline.policy.status import Status
from pairwise_pipeline.report.contents import Overview, Page
from pairwise_pipeline.study.study import SERVER, OpenStudy, digest
from pairwise_pipeline.study.toml_text import toml_text
from pairwise_pipeline.table_files import read_chunks, read_result

TEMPLATE_FILE = "template.txt"


def page_of(study: OpenStudy, now: Status, overview: Overview) -> Page:
    ledger = study.ledger
    ids, keys, lengths = ledger.samples.current("length")
    texts = ledger.samples.texts(keys) if study.settings.report.include_texts else None
    return Page(
        overview=overview,
        scores=read_result(study.results, "scores").to_pandas(),
        status=asdict(now) | {"next_step": _without_places(study, now.next_step)},
        notes=(ledger.study().notes or {}).get("roster", ()),
        lengths=dict(zip(ids, lengths, strict=True)),
        left_out=ledger.study().left_out or {},
        judgments=read_result(
            study.results,
            "judgments",
            ["ID1", "ID2", "better_sample", "round", "model", "log_odds", "margin"],
        ),
        reasons=lambda: read_chunks(study.results / "judgments.parquet", ["content", "thoughts"]),
        gaps=read_result(study.results, "gaps"),
        rounds=[row._asdict() | {"design": row.design and _shareable(row.design)} for row in ledger.rounds()],
        methods=_methods(study),
        texts={id_: texts[key] for id_, key in zip(ids, keys, strict=True)} if texts else None,
    )


def _without_places(study: OpenStudy, message: str) -> str:
    """A message for the study's owner can name its folder or its server."""
    places = {str(study.folder): study.name}
    for judge in (study.ledger.study().judge or {}, study.judge):
        places[judge.get(SERVER) or ""] = "(address left out)"
    for place in sorted(filter(None, places), key=len, reverse=True):
        message = message.replace(place, places[place])
    return message


def _shareable(table: dict[str, Any]) -> dict[str, Any]:
    """A table of settings with its paths cut to their last part, and without people's names or a digest."""
    paths = {key: PureWindowsPath(table[key]).name for key in ("path", "anchor") if table.get(key)}
    return {key: value for key, value in (table | paths).items() if key not in ("pairs", "without")}


def _methods(study: OpenStudy) -> dict[str, Any]:
    """What it takes to repeat the study."""
    record, settings = study.ledger.study(), study.settings.model_dump()
    ids, _, digests = study.ledger.samples.current("digest")
    judge, pairs = dict(record.judge or study.judge), dict(record.design or settings["pairs"])
    trait = {"name": judge.pop("trait name"), "description": judge.pop("trait description")}
    if context := judge.pop("context", None):
        shown = study.settings.report.include_texts
        trait["context"] = (
            context if shown else f"Left out. Put back the text with the fingerprint {digest(context)}."
        )
    judge.pop(SERVER, None)
    template, pairs_digest = judge.pop("template"), pairs.get("pairs")
    shared = {
        **{name: _shareable(table) for name, table in settings.items() if table and name != "report"},
        "trait": trait,
        "judge": settings["judge"] | judge | {"base_url": None, "api_key_env": None},
        "pairs": _shareable(pairs),
        "limits": {k: settings["limits"][k] for k in ("budget_usd", "max_attempts", "live_after_attempts")},
        "sandbox": settings["sandbox"] | {"required_key": None},
    }
    used = {name: table for name, table in shared.items() if any(v is not None for v in table.values())}
    return {
        "settings": shared,
        "toml": toml_text(used | {"judge": shared["judge"] | {"template": TEMPLATE_FILE}}),
        "template_file": TEMPLATE_FILE,
        "template": template,
        "own_server": bool(settings["judge"]["base_url"]),
        "samples_digest": digest(ids, digests),
        "pairs_digest": pairs_digest,
    }
