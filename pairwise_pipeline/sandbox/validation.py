"""The checks on an input file that fail a batch after it was created."""

from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from pairwise_pipeline.sandbox.faults import Faults
from pairwise_pipeline.sandbox.parameters import PROMPT_KEY, count_tokens, prompt_text
from pairwise_pipeline.sandbox.wire import Json


class Line(msgspec.Struct):
    custom_id: str = ""
    method: str = ""
    url: str = ""
    body: Json = {}


read_line = msgspec.json.Decoder(Line).decode


@dataclass
class Contents:
    custom_ids: list[str] = field(default_factory=list)
    model: str | None = None
    tokens: int = 0
    errors: list[Json] = field(default_factory=list)


def problem(code: str, message: str, param: str | None = None) -> Json:
    return {"code": code, "message": message, "param": param, "line": None}


def inspect(path: Path, endpoint: str, faults: Faults) -> Contents:
    contents = Contents()
    seen: set[str] = set()
    with path.open("rb", buffering=2**20) as file:
        for number, raw in enumerate(file, 1):
            try:
                line = read_line(raw)
            except ValueError:
                error: Json | None = problem("invalid_json_line", "This line is not parseable as valid JSON.")
            else:
                if contents.model is None and isinstance(line.body.get("model"), str):
                    contents.model = line.body["model"]
                error = _check(line, endpoint, contents.model, seen, faults)
                seen.add(line.custom_id)
                contents.custom_ids.append(line.custom_id)
                contents.tokens += count_tokens(prompt_text(line.body.get(PROMPT_KEY[endpoint])))
            if error and len(contents.errors) < 100:
                contents.errors.append(error | {"line": number})

    if path.stat().st_size > faults.max_file_bytes:
        message = f"The batch input file is larger than the {faults.max_file_bytes} byte maximum."
        contents.errors = [problem("maximum_input_file_size_exceeded", message)]
    elif len(contents.custom_ids) > faults.max_lines:
        message = f"The batch input file holds more than the maximum of {faults.max_lines} requests."
        contents.errors = [problem("maximum_requests_exceeded", message)]
    return contents


def _check(line: Line, endpoint: str, model: str | None, seen: set[str], faults: Faults) -> Json | None:
    for name in Line.__struct_fields__:
        if not getattr(line, name):
            return problem("missing_required_parameter", f"Missing required parameter: '{name}'.", name)
    if line.method != "POST":
        return problem("invalid_request", "The method must be POST.", "method")
    if line.url != endpoint:
        return problem("invalid_url", "The URL of this request does not match the batch's endpoint.", "url")
    for name in ("model", PROMPT_KEY[endpoint]):
        if not line.body.get(name):
            return problem("invalid_request", f"The request's body needs '{name}'.", f"body.{name}")
    if line.body["model"] != model:
        return problem("mismatched_model", "A batch may hold requests for one model only.", "body.model")
    if model in faults.unknown_models:
        return problem("model_not_found", f"The Batch API does not support '{model}'.", "body.model")
    if line.body.get("stream"):
        return problem("streaming_unsupported", "The Batch API does not stream.", "body.stream")
    if line.custom_id in seen:
        return problem("duplicate_custom_id", "This custom_id is used by another request.", "custom_id")
    return None
