"""What the judge's confidence added to its verdicts, in words."""

import pyarrow.compute as pc

from pairwise_pipeline.report.checks import counted
from pairwise_pipeline.report.findings import Findings

# A smaller gain than this is within the noise of its estimate.
_NOTABLE_WORTH = 1.1


def confidence(findings: Findings) -> str:
    """Empty if the judge was not asked how sure it was, and did not say."""
    judgments, worth = findings.judgments, findings.summary.get("worth")
    asked = findings.methods and findings.methods["settings"]["judge"].get("logprobs")
    counts = {
        kind: pc.count(judgments[column]).as_py()
        for kind, column in (("a probability", "log_odds"), ("a margin", "margin"))
        if column in judgments.column_names
    }
    sentences = [
        f"{count:,} of {counted(len(judgments), 'verdict')} came with {kind}."
        for kind, count in counts.items()
        if count
    ]
    if asked and counts.get("a probability") == 0:
        sentences.append(
            "Token probabilities were asked for, but the provider refused them or returned none."
        )
    if worth is None:
        return " ".join([*sentences, "The scores rest on the verdicts alone."]) if sentences else ""
    if worth < _NOTABLE_WORTH:
        return " ".join([*sentences, "The judge’s confidence added next to nothing to its verdicts."])
    gain = f"With the judge’s confidence, one answer was worth {worth:.1f} bare verdicts on the same pairs."
    return " ".join([*sentences, gain])
