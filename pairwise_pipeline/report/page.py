"""The report: one self-contained HTML page."""

from collections.abc import Mapping, Sequence

from pairwise_pipeline.report.checks import Check
from pairwise_pipeline.report.contents import Page, Section
from pairwise_pipeline.report.frame import fill
from pairwise_pipeline.report.headline import headline, rank_width
from pairwise_pipeline.report.history import history
from pairwise_pipeline.report.methods import confidence, describe, story
from pairwise_pipeline.report.packing import pack
from pairwise_pipeline.report.table import ranking_table

GAPS_LISTED = 50


def render(page: Page, sections: Sequence[Section], checks: Mapping[str, Check]) -> bytes:
    status, ranked = page.status, bool(page.overview.judgments)
    # The checks close the findings, but their sentences open the methods.
    shown = sorted(sections, key=lambda section: section.name == "checks")
    table = ranking_table(page, shown) if ranked else None
    # The sections' templates get these too.
    shared = {
        "status": status or None,
        "overview": page.overview,
        "checks": checks,
        "names": page.names,
        "story": story(page),
        "confidence": confidence(page) if ranked else "",
    }
    nav = {section.name: section.title for section in shown if section.first}
    nav |= {"ranking": "Ranking", **{section.name: section.title for section in shown}} if ranked else {}
    nav |= {"batches": "Batches and gaps"} if status else {}
    return fill(
        '{% extends "page.html" %}',
        title=status.get("study", page.title),
        simulated=status.get("simulated", False),
        nav=nav | {"methods": "Methods"},
        **shared,
        page=page,
        headline=headline(page, shown, checks),
        width=rank_width(page) if ranked else None,
        failed=[check for check in checks.values() if check.failed],
        compared=int((page.scores["comparisons"] > 0).sum()),
        sections=shown,
        sentences=[section.methods for section in sections],
        bodies={section.name: fill(section.template, **shared, **section.values) for section in shown},
        table=table,
        packed=pack(page, table.data) if table else {},
        history=history(status.get("batches", [])),
        gaps=page.gaps.slice(0, GAPS_LISTED).to_pylist(),
        methods=describe(page),
    ).encode(errors="replace")
