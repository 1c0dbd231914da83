"""The report: one self-contained HTML page."""

from markupsafe import Markup

from pairwise_pipeline.analyses import shortlist as top
from pairwise_pipeline.report import charts
from pairwise_pipeline.report.checks import FOLLOWS_LENGTH, RELIABLE, run_checks
from pairwise_pipeline.report.confidence import confidence
from pairwise_pipeline.report.findings import Findings
from pairwise_pipeline.report.frame import render_page, render_part
from pairwise_pipeline.report.headline import doubt, headline
from pairwise_pipeline.report.history import history
from pairwise_pipeline.report.methods import describe
from pairwise_pipeline.report.packing import pack
from pairwise_pipeline.report.story import story
from pairwise_pipeline.report.table import ranking_table

GAPS_LISTED = 50


def render(findings: Findings) -> bytes:
    status, summary = findings.status, findings.summary
    ranked = bool(summary["judgments"])
    sections = [*top.sections(findings), *findings.sections] if ranked else []
    checks = run_checks(summary, complete=findings.complete)
    for section in sections:
        checks |= section.checks
    told = story(findings)
    table = ranking_table(findings, sections) if ranked else None
    shared = {"status": status or None, "summary": summary, "checks": checks}
    nav = {section.name: section.title for section in sections if section.lead}
    nav |= {"ranking": "Ranking", **{s.name: s.title for s in sections}, "checks": "Checks"} if ranked else {}
    if status:
        nav["batches"] = "Batches and gaps"
    return render_page(
        "page.html",
        title=status.get("study", findings.title),
        simulated=status.get("simulated", False),
        nav=nav | {"methods": "Methods"},
        **shared,
        findings=findings,
        headline=headline(findings, checks, sections, told),
        doubt=doubt(findings) if ranked else None,
        confidence=confidence(findings) if ranked else "",
        failed=[finding for finding in checks.values() if finding.failed],
        story=told,
        compared=int((findings.scores["comparisons"] > 0).sum()),
        sections=sections,
        bodies={s.name: Markup(render_part(f"{s.name}.html", {**shared, **s.values})) for s in sections},
        table=table,
        packed=pack(findings, table.data) if table else {},
        charts=charts.draw(findings, told.trend) if table else None,
        history=history(status.get("batches", [])),
        gaps=findings.gaps.slice(0, GAPS_LISTED).to_pylist(),
        methods=describe(findings),
        RELIABLE=RELIABLE,
        FOLLOWS_LENGTH=FOLLOWS_LENGTH,
    )
