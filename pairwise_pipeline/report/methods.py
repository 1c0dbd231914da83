"""The facts for the methods paragraph, and the study.toml that repeats the study."""

from importlib.metadata import version
from typing import Any

from pairwise_pipeline.providers.base import BatchState
from pairwise_pipeline.ranking.fit import ep
from pairwise_pipeline.report.findings import Findings
from pairwise_pipeline.study.toml_text import toml_text

TEMPLATE_FILE = "template.txt"


def describe(findings: Findings) -> dict[str, Any]:
    model = {
        "position_sd": ep.POSITION_PRIOR**-0.5,
        "spread_scale": ep.SPREAD_PRIOR,
        "most_lapses": ep.LAPSES[-1][0],
        "exact": findings.summary["samples"] <= ep.EXACT_UP_TO,
        "versions": {name: version(name) for name in ("pairwise-pipeline", "numpy", "scipy")},
    }
    if not findings.status:
        return model
    batches, settings = findings.status["batches"], findings.methods["settings"]
    used = {name: table for name, table in settings.items() if any(v is not None for v in table.values())}
    days = sorted({time[:10] for b in batches for time in (b["created_at"], b["ended_at"]) if time})
    return {
        **model,
        **findings.methods,
        "toml": toml_text(used | {"judge": settings["judge"] | {"template": TEMPLATE_FILE}}),
        "template_file": TEMPLATE_FILE,
        "dates": " to ".join(dict.fromkeys(days[:1] + days[-1:])),
        "models": sorted(findings.judgments["model"].unique().drop_null().to_pylist()),
        "missing": _missing(findings.status),
        "live": sum(batch["answered"] for batch in batches if batch["route"] == "live"),
        "batched": sum(batch["answered"] for batch in batches if batch["route"] == "batch"),
    }


def _missing(status: dict[str, Any]) -> str:
    """Where the planned requests without a verdict are."""
    called_off = any(batch["state"] == BatchState.CANCELLED for batch in status["batches"])
    words = {
        "in_flight": "in flight",
        "waiting": "called off or not sent" if called_off else "not sent",
        "gaps": "sent without getting a verdict",
    }
    return ", ".join(f"{status[key]:,} {said}" for key, said in words.items() if status[key])
