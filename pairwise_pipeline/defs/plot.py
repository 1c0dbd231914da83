"""The ranking as a picture for Dagster, which shows images only inside Markdown."""

from base64 import b64encode

import dagster as dg
import numpy as np
import pyarrow as pa

from pairwise_pipeline.report.plots import spread_evenly

_SAMPLES_DRAWN = 100
_LEFT, _RIGHT, _TOP, _BOTTOM = 50, 630, 15, 225


def ranking_plot(scores: pa.Table) -> dg.MarkdownMetadataValue:
    """Scores with their intervals, in the table's order. It holds no words of the user's."""
    table = scores.to_pandas().dropna()
    drawn = table.iloc[spread_evenly(len(table), _SAMPLES_DRAWN)]
    low, high = drawn["lower"].min(), drawn["upper"].max()
    xs = np.linspace(_LEFT + 10, _RIGHT, len(drawn))
    ys = np.interp(drawn[["score", "lower", "upper"]], (low, high), (_BOTTOM, _TOP))
    marks = "".join(
        f'<path d="M{x:.0f} {lower:.0f}V{upper:.0f}"/><circle cx="{x:.0f}" cy="{score:.0f}" r="2"/>'
        for x, (score, lower, upper) in zip(xs, ys, strict=True)
    )
    ticks = "".join(
        f'<text x="{_LEFT}" y="{y + 4}" text-anchor="end">{value:z.1f}</text>'
        for value, y in ((high, _TOP), ((low + high) / 2, (_TOP + _BOTTOM) / 2), (low, _BOTTOM))
    )
    which = f"{len(drawn)} of {len(table):,}" if len(drawn) < len(table) else len(table)
    caption = f"Scores and 95% intervals of {which} samples, best first on each scale"
    svg = (
        '<svg xmlns="http://www.w3.org/2000/svg" width="640" height="255" font-family="sans-serif" '
        'font-size="12"><rect width="640" height="255" fill="white"/>'
        f'<g stroke="#8fb3d9" fill="#12467a">{marks}</g>{ticks}'
        f'<text x="340" y="247" text-anchor="middle">{caption}</text></svg>'
    )
    return dg.MetadataValue.md(f"![{caption}](data:image/svg+xml;base64,{b64encode(svg.encode()).decode()})")
