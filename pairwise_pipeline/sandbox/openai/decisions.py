"""The Decisions API. Every question is taken to ask whether the first text of the input is the better."""

from pairwise_pipeline.sandbox.exchange import Speech
from pairwise_pipeline.sandbox.judge import logistic
from pairwise_pipeline.sandbox.wire import ApiError, Json

MODEL = "gpt-6-luna"
# For each type of question: the list that it needs, that list's longest length, and what each item needs.
OPTIONS = {"choice": ("choices", 255, "value"), "score": ("levels", 10, "label")}


def read_questions(body: Json) -> list[Json]:
    # Other names pass, because on Azure the model is the name of a deployment.
    if body["model"].startswith("gpt-") and body["model"] != MODEL:
        raise ApiError(400, f"The Decisions API supports only {MODEL}.", "invalid_value", "model")
    questions = _items(body.get("questions"), "questions", 1, 400, "instructions")
    for number, question in enumerate(questions):
        place, known = f"questions[{number}]", {"type", "name", "instructions"}
        if question.get("type") not in ("predicate", *OPTIONS):
            raise ApiError(400, f"Invalid value for '{place}.type'.", "invalid_value", f"{place}.type")
        if question["type"] in OPTIONS:
            name, most, needed = OPTIONS[question["type"]]
            _items(question.get(name), f"{place}.{name}", 2, most, needed)
            known.add(name)
        if unknown := sorted(question.keys() - known):
            param = f"{place}.{unknown[0]}"
            raise ApiError(400, f"Unknown parameter: '{param}'.", "unknown_parameter", param)
    return questions


def _items(items: object, param: str, least: int, most: int, needed: str) -> list[Json]:
    if not isinstance(items, list) or not all(isinstance(item, dict) and needed in item for item in items):
        message = f"'{param}' must be a list of objects that each have '{needed}'."
        raise ApiError(400, message, "missing_required_parameter", param)
    if not least <= len(items) <= most:
        code = "array_above_max_length" if len(items) > most else "array_below_min_length"
        raise ApiError(400, f"Invalid '{param}': expected {least} to {most} items.", code, param)
    return items


def answer(question: Json, speech: Speech) -> Json:
    head = {"type": question["type"], "name": question.get("name")}
    if speech.ending == "refusal":
        return head | {"type": "refusal"}
    first = round(logistic(speech.log_odds), 2)
    if question["type"] == "predicate":
        return head | {"probability": first}
    if question["type"] == "choice":
        values = [choice["value"] for choice in question["choices"]]
        chances = [first, round(1 - first, 2)] + [0.0] * (len(values) - 2)
        return head | {
            "choice": values[0 if speech.log_odds >= 0 else 1],
            "probabilities": [{"value": v, "probability": p} for v, p in zip(values, chances, strict=True)],
            "confidence": _confidence(chances),
        }
    # The highest level stands for the first text. The two levels around the score share the probability.
    levels = question["levels"]
    score = round(first * (len(levels) - 1), 2)
    chances = [round(max(0.0, 1 - abs(value - score)), 2) for value in range(len(levels))]
    return head | {
        "score": score,
        "probabilities": [
            {"value": value, "label": level["label"], "probability": chances[value]}
            for value, level in enumerate(levels)
        ],
        "confidence": _confidence(chances),
    }


def _confidence(chances: list[float]) -> float:
    """How far the likeliest option is from an even chance, on a scale of 0 to 1."""
    return round((max(chances) * len(chances) - 1) / (len(chances) - 1), 2)
