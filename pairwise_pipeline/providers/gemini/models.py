"""What each of Gemini's models can do. From Gemini 3 on, no level switches thinking off."""

from functools import partial

from pairwise_pipeline.providers.models import BUDGETS, GONE, Model

LEVELS = ("minimal", "low", "medium", "high", "xhigh")
_LOW_TO_HIGH = LEVELS[1:4]
# The models of Gemini 2 refuse a thinking level.
_gemini_2 = partial(Model, efforts=tuple(BUDGETS), usual_effort="medium", takes_budget=True)

MODELS = (
    Model(r"gemini-helium.*", LEVELS, "high"),
    Model(r"gemini-4-(hydrogen|neon).*", LEVELS[1:], "high"),
    Model(r"gemini-(4-(argon|carbon)|3\.8-flash(?!-lite)).*", _LOW_TO_HIGH, "medium"),
    Model(r"gemini-3\.7-flash", _LOW_TO_HIGH, "medium", answered_by="gemini-3.8-flash"),
    Model(r"gemini-3\.5-flash", _LOW_TO_HIGH, "medium", answered_by="a newer model"),
    Model(r"gemini-3\.[15]-flash-lite.*", LEVELS[:4], "minimal"),
    Model(r"gemini-3\.1-pro.*", _LOW_TO_HIGH, "high"),
    Model(r"gemini-3-pro-preview", _LOW_TO_HIGH, "high", shutdown=GONE),
    _gemini_2(r"gemini-2\.5-flash-lite.*", efforts=("none", *BUDGETS), usual_effort="none"),
    _gemini_2(r"gemini-2\.5-flash", answered_by="gemini-3.5-flash-lite"),
    _gemini_2(r"gemini-2\.5-pro", answered_by="gemini-3.8-flash"),
    _gemini_2(r"gemini-2\.5-.*"),
    _gemini_2(r"gemini-(1\.\d|2\.0)-.*", shutdown=GONE),
    Model(r".*", None, "medium"),
)
