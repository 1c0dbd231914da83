"""What all pages share: the frame, the style, and the templates' filters."""

import math
import re
from base64 import b64encode
from collections.abc import Mapping
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from pairwise_pipeline.report.checks import SAMPLES_NAMED, counted, interval
from pairwise_pipeline.wording import dollars


def render_page(
    template: str, *, title: str, simulated: bool, nav: Mapping[str, str], **values: Any
) -> bytes:
    """A self-contained page from a template that extends frame.html. `nav` maps anchors to labels."""
    page = render_part(template, {"title": title, "simulated": simulated, "nav": nav, **values})
    return page.encode(errors="replace")


def render_part(template: str, values: Mapping[str, Any]) -> str:
    return _environment().get_template(template).render(values)


def fixed(value: float, decimals: int = 2) -> str:
    return f"{value:z.{decimals}f}".replace("-", "−")


def signed(text: str) -> str:
    """Sentences that the terminal also shows have hyphens for minus signs."""
    return re.sub(r"(?<![^ (])-(?=\d+\.\d)", "−", text)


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
        fixed=fixed,
        two=fixed,
        percent="{:.0%}".format,
        chance=lambda log_odds: 0.5 + math.tanh(log_odds / 2) / 2,
        counted=counted,
        interval=lambda *estimate: signed(interval(*estimate)),
        signed=signed,
    )
    environment.globals.update(
        style=_inlined("report.css"),
        script=_inlined("report.js"),
        SAMPLES_NAMED=SAMPLES_NAMED,
        dollars=dollars,
    )
    return environment


def _inlined(name: str) -> dict[str, str]:
    """A file's text, and the hash by which the Content-Security-Policy allows it and nothing else."""
    text = (files(__package__) / "templates" / name).read_text("utf-8")
    return {"text": text, "hash": f"sha256-{b64encode(sha256(text.encode()).digest()).decode()}"}
