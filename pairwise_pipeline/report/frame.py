"""What all pages share: the frame, the style, and the templates' filters."""

import math
import re
from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from pairwise_pipeline.report.checks import SAMPLES_NAMED
from pairwise_pipeline.report.plots import Chart
from pairwise_pipeline.wording import counted, dollars


def template_of(module_file: str) -> str:
    """The source of the template that lies beside a module, under the same name."""
    return Path(module_file).with_suffix(".html").read_text("utf-8")


def fill(source: str, **values: Any) -> Markup:
    """A whole page's template extends frame.html, which takes `title`, `simulated` and `nav`."""
    return Markup(_compiled(source).render(values))


def as_svg(chart: Chart) -> str:
    """A picture that stands alone, without the page's style."""
    return fill('{% include "picture.svg" %}', chart=chart)


@cache
def _compiled(source: str) -> Template:
    return _environment().from_string(source)


def fixed(value: float, decimals: int = 2) -> str:
    return f"{value:z.{decimals}f}".replace("-", "−")


def signed(text: object) -> str:
    """Sentences that the terminal also shows have hyphens for minus signs."""
    changed = re.sub(r"(?<![^ (])-(?=\d+\.\d)", "−", str(text))
    return Markup(changed) if isinstance(text, Markup) else changed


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
        signed=signed,
    )
    environment.globals.update(
        style=inlined("report.css"),
        script=inlined("report.js"),
        SAMPLES_NAMED=SAMPLES_NAMED,
        dollars=dollars,
    )
    return environment


def inlined(name: str) -> dict[str, str]:
    """A file's text, and the hash by which the Content-Security-Policy allows it and nothing else."""
    text = (files(__package__) / "templates" / name).read_text("utf-8")
    return {"text": text, "hash": f"sha256-{b64encode(sha256(text.encode()).digest()).decode()}"}
