"""The report: one self-contained HTML page."""

from pairwise_pipeline.report.findings import Findings


def render(findings: Findings) -> bytes:
    return findings.scores.to_html(index=False).encode()
