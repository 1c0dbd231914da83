"""Rank writing by a language model's pairwise verdicts.

Each name is loaded on first use, so that the command line starts quickly. Only running a study
imports Dagster.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pairwise_pipeline.errors import InputError, Stopped

if TYPE_CHECKING:
    from pairwise_pipeline.api.study import Study, compare, run
    from pairwise_pipeline.judge.prompts import set_prompt_template, trait_description
    from pairwise_pipeline.readers.samples import read_samples
    from pairwise_pipeline.scoring.batches import (
        build_openai_batch_requests,
        find_gaps,
        parse_openai_batch_output,
        write_openai_batch_file,
    )
    from pairwise_pipeline.scoring.pairs import sample_pairs
    from pairwise_pipeline.scoring.scores import fit_scores

__all__ = [
    "InputError",
    "Stopped",
    "Study",
    "build_openai_batch_requests",
    "compare",
    "find_gaps",
    "fit_scores",
    "parse_openai_batch_output",
    "read_samples",
    "run",
    "sample_pairs",
    "set_prompt_template",
    "trait_description",
    "write_openai_batch_file",
]

_HOMES = {
    **dict.fromkeys(("Study", "compare", "run"), "api.study"),
    "fit_scores": "scoring.scores",
    "read_samples": "readers.samples",
    "sample_pairs": "scoring.pairs",
    "set_prompt_template": "judge.prompts",
    "trait_description": "judge.prompts",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'scoring.batches')}"), name)


def __dir__() -> list[str]:
    return __all__
