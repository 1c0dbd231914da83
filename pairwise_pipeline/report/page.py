"""The report: one self-contained HTML page."""

import math
from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from pairwise_pipeline.report import plots
from pairwise_pipeline.report.checks import FOLLOWS_LENGTH, RELIABLE, counted, run_checks
from pairwise_pipeline.report.findings import Findings
from pairwise_pipeline.report.headline import headline
from pairwise_pipeline.report.history import history
from pairwise_pipeline.report.methods import describe
from pairwise_pipeline.report.packing import pack, ranking_columns

PRINTED_ROWS = 1_000
"""Rows of the ranking that are plain HTML, and so are there in print and without JavaScript."""
GAPS_LISTED = 50


def render(findings: Findings) -> bytes:
    columns = ranking_columns(findings)
    printed = zip(*(values[:PRINTED_ROWS] for values in columns.values()), strict=True)
    checks = run_checks(findings.summary)
    template = _environment().get_template("page.html")
    page = template.render(
        status=findings.status,
        summary=findings.summary,
        rounds=findings.rounds,
        dollars=findings.dollars,
        headline=headline(findings),
        checks=checks,
        failed=[finding for finding in checks.values() if not finding.passed],
        rows=[dict(zip(columns, row, strict=True)) for row in printed],
        packed=pack(findings, columns),
        charts=plots.draw(findings) if findings.summary["judgments"] else None,
        history=history(findings.status["batches"]),
        gaps=findings.gaps.slice(0, GAPS_LISTED).to_pylist(),
        methods=describe(findings),
    )
    return page.encode(errors="replace")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        whole="{:,}".format,
        two=lambda value: f"{value:z.2f}".replace("-", "−"),
        percent="{:.0%}".format,
        chance=lambda log_odds: 0.5 + math.tanh(log_odds / 2) / 2,
        counted=counted,
    )
    environment.globals.update(style=_inlined("report.css"), script=_inlined("report.js"))
    environment.globals.update(RELIABLE=RELIABLE, FOLLOWS_LENGTH=FOLLOWS_LENGTH)
    return environment


def _inlined(name: str) -> dict[str, str]:
    """A file's text, and the hash by which the Content-Security-Policy allows it and nothing else."""
    text = (files(__package__) / "templates" / name).read_text("utf-8")
    return {"text": text, "hash": f"sha256-{b64encode(sha256(text.encode()).digest()).decode()}"}
