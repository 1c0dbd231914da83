"""The checks on an input file that fail a batch after it was created."""

from pathlib import Path

import msgspec

from pairwise_pipeline.sandbox.batches import Contents, problem
from pairwise_pipeline.sandbox.exchange import count_tokens, prompt_text
from pairwise_pipeline.sandbox.faults import Faults, limit
from pairwise_pipeline.sandbox.openai.models import is_gone
from pairwise_pipeline.sandbox.openai.parameters import PROMPT_KEY
from pairwise_pipeline.sandbox.wire import Json

MOST_BYTES, MOST_LINES = 200 * 2**20, 50_000


class Line(msgspec.Struct):
    custom_id: str = ""
    method: str = ""
    url: str = ""
    body: Json = {}


read_line = msgspec.json.Decoder(Line).decode


def inspect(path: Path, endpoint: str, faults: Faults) -> Contents:
    contents = Contents()
    seen: set[str] = set()
    gone = False
    with path.open("rb", buffering=2**20) as file:
        for number, raw in enumerate(file, 1):
            try:
                line = read_line(raw)
            except ValueError:
                error: Json | None = problem("invalid_json_line", "This line is not parseable as valid JSON.")
            else:
                if contents.model is None and isinstance(line.body.get("model"), str):
                    contents.model = line.body["model"]
                    gone = is_gone(line.body["model"], faults)
                error = _check(line, endpoint, contents.model, seen, gone)
                seen.add(line.custom_id)
                contents.custom_ids.append(line.custom_id)
                prompt = prompt_text(line.body.get(PROMPT_KEY[endpoint]))
                contents.tokens += count_tokens(prompt, faults.tokens_per_byte)
            if error and len(contents.errors) < 100:
                contents.errors.append(error | {"line": number})

    most_bytes, most_lines = limit(faults.max_file_bytes, MOST_BYTES), limit(faults.max_lines, MOST_LINES)
    if path.stat().st_size > most_bytes:
        message = f"The batch input file is larger than the {most_bytes} byte maximum."
        contents.errors = [problem("maximum_input_file_size_exceeded", message)]
    elif len(contents.custom_ids) > most_lines:
        message = f"The batch input file holds more than the maximum of {most_lines} requests."
        contents.errors = [problem("maximum_requests_exceeded", message)]
    return contents


def _check(line: Line, endpoint: str, model: str | None, seen: set[str], gone: bool) -> Json | None:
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
    if gone:
        return problem("model_not_found", f"The Batch API does not support '{model}'.", "body.model")
    if line.body.get("stream"):
        return problem("streaming_unsupported", "The Batch API does not stream.", "body.stream")
    if line.custom_id in seen:
        return problem("duplicate_custom_id", "This custom_id is used by another request.", "custom_id")
    return None
