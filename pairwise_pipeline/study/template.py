"""The template that a study's settings name."""

from upath import UPath

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.judge.prompts import TEMPLATES, set_prompt_template
from pairwise_pipeline.providers.options import JudgeSettings
from pairwise_pipeline.study.settings import read_text


def read_template(folder: UPath, judge: JudgeSettings) -> str:
    name = judge.template
    if name in TEMPLATES:
        return TEMPLATES[name]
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
    return text
