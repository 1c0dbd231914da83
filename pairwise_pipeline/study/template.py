"""The template that a study's settings name."""

import re
from collections.abc import Iterable

from upath import UPath

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.judge.context import PLACEHOLDER, with_context
from pairwise_pipeline.judge.prompts import TEMPLATES, set_prompt_template
from pairwise_pipeline.study.settings import Settings, read_text

_OURS = (PLACEHOLDER, "{TRAIT_NAME}", "{TRAIT_DESCRIPTION}", "{SAMPLE_1}", "{SAMPLE_2}")


def read_template(folder: UPath, settings: Settings) -> str:
    judge, name = settings.judge, settings.judge.template
    if name in TEMPLATES:
        return with_context(TEMPLATES[name]) if settings.has_context else TEMPLATES[name]
    if "\n" in name or "{" in name or not (folder / name).is_file():
        raise InputError(
            f'study.toml: [judge] template "{name[:60]}" is neither a file beside study.toml nor a '
            f"built-in name. The built-in ones are: {', '.join(TEMPLATES)}."
        )
    text = read_text(folder / name)
    try:
        set_prompt_template(text)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if "better_sample" not in text.lower() and not (judge.structured_output or judge.endpoint == "decisions"):
        raise InputError(
            f"{name}: the template never asks for a verdict, so no answer could be used. Have it ask for "
            "<BETTER_SAMPLE>SAMPLE_1</BETTER_SAMPLE> or SAMPLE_2, or set structured_output = true."
        )
    if settings.has_context and PLACEHOLDER not in text:
        raise InputError(
            f"{name}: the study has a context, but the template never shows it. Write {PLACEHOLDER} where it "
            "belongs, in place of any column's name."
        )
    if PLACEHOLDER in text and not settings.has_context:
        raise InputError(
            f"{name} has {PLACEHOLDER}, but the study has no context. In study.toml, set context under "
            "[trait] or context_column under [samples]."
        )
    return text


def check_no_column_is_named(name: str, template: str, columns: Iterable[str]) -> None:
    """A placeholder such as {prompt} would be sent as it stands."""
    known = {column.casefold(): column for column in columns}
    for match in re.finditer(r"\{\s*([^{}\n]+?)\s*\}", template):
        if (column := known.get(match[1].casefold())) and match[0] not in _OURS:
            raise InputError(
                f"{name}: {match[0]} names a column, but would reach the judge as those very letters. Write "
                f'{PLACEHOLDER} there, and set context_column = "{column}" under [samples] in study.toml.'
            )
