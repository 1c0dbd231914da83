"""Building a batch file, reading its results, and finding its gaps."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.judge.answers import Answer, missing, one_per_request
from pairwise_pipeline.judge.prompts import TEMPLATES, Prompt, Trait, check_text
from pairwise_pipeline.providers.openai.answers import read_answers
from pairwise_pipeline.providers.openai.controls import LIMITS, URLS, Controls
from pairwise_pipeline.providers.requests import custom_ids
from pairwise_pipeline.table_files import replacing

AnyPath = str | os.PathLike[str] | UPath
_LINE = ["custom_id", "method", "url", "body"]
_ANSWER_COLUMNS = {
    **dict.fromkeys(("model", "content", "thoughts"), pa.large_string()),
    "probability": pa.float64(),
    **{name: pa.int64() for name in Answer.__struct_fields__ if name.endswith("_tokens")},
    "status_code": pa.int64(),
    **dict.fromkeys(("reason", "message"), pa.large_string()),
    "log_odds": pa.float64(),
    "margin": pa.int64(),
}


def build_openai_batch_requests(
    pairs: pd.DataFrame,
    model: str,
    trait_name: str,
    trait_description: str,
    prompt_template: str = TEMPLATES["default"],
    endpoint: str = "chat.completions",
    temperature: float | None = None,
    top_p: float | None = None,
    logprobs: bool | None = None,
    reasoning: str | None = None,
    include_thoughts: bool = False,
    request_id_prefix: str = "EXP",
    store: bool | None = None,
    max_output_tokens: int | None = None,
    prompt_caching: str | None = None,
    **reserved: Any,
) -> pd.DataFrame:
    """One request for each row of `pairs` (ID1, text1, ID2, text2): custom_id, method, url and body.

    The custom_id is `<prefix>_<ID1>_vs_<ID2>`, or the row's `pair_uid` if there is such a column.
    Bad controls raise ValueError or TypeError, also when there are no pairs.
    """
    check_text("model", model)
    if reserved:
        caching = any(name.startswith("prompt_cache") or name == "cache" for name in reserved)
        fix = " Raw caching controls are not accepted: use prompt_caching." if caching else ""
        raise TypeError(f"build_openai_batch_requests() takes no argument {', '.join(reserved)}.{fix}")
    controls = Controls(
        *(model, endpoint, temperature, top_p, logprobs, reasoning, include_thoughts),
        store=store,
        max_output_tokens=max_output_tokens,
        prompt_caching=prompt_caching,
    )
    if controls.reasons:
        controls.check_effort()
    if max_output_tokens is not None and controls.on_chat:
        raise InputError('max_output_tokens needs endpoint = "responses".')
    check_text("request_id_prefix", request_id_prefix)
    prompt = Prompt(prompt_template, Trait(trait_name, trait_description))
    if controls.why_no_thoughts:
        warnings.warn(controls.why_no_thoughts, stacklevel=2)

    ids = _request_ids(pairs, request_id_prefix)
    prompts = map(prompt, _filled(pairs, "text1"), _filled(pairs, "text2"), strict=True)
    bodies = pd.Series(list(map(controls.body, prompts)), dtype=object)
    return pd.DataFrame(
        {"custom_id": pd.Series(ids, dtype="str"), "method": "POST", "url": URLS[endpoint], "body": bodies}
    )


def _filled(table: pd.DataFrame, column: str) -> list[str]:
    """The column as text. A whole number stays one, also where pandas has made it a float."""
    if not isinstance(table, pd.DataFrame):
        raise TypeError(f"Expected a pandas DataFrame, not {type(table).__name__}.")
    if column not in table:
        raise InputError(f"The table has no column {column}. It has: {', '.join(map(str, table))}.")
    values = table[column].tolist()
    for at, value in enumerate(values):
        if type(value) is not str:
            whole = isinstance(value, float) and value.is_integer()
            value = values[at] = "" if pd.isna(value) else str(int(value) if whole else value)
        if not value or value.isspace():
            raise InputError(f"Row {table.index[at]} has no {column}. Fill it in, or drop the row.")
    return values


def _request_ids(pairs: pd.DataFrame, prefix: str) -> list[str]:
    ids1, ids2 = _filled(pairs, "ID1"), _filled(pairs, "ID2")
    for at, (id1, id2) in enumerate(zip(ids1, ids2, strict=True)):
        if id1 == id2:
            raise InputError(f'Row {pairs.index[at]} pairs "{id1}" with itself. Drop the row.')
    ids = _filled(pairs, "pair_uid") if "pair_uid" in pairs else custom_ids(prefix, ids1, ids2)
    _require_unique(ids, pairs)
    return ids


def _require_unique(ids: list[str], table: pd.DataFrame) -> None:
    if len(set(ids)) < len(ids):
        twice = Counter(ids).most_common(1)[0][0]
        rows = " and ".join(map(str, table.index[np.array(ids, object) == twice][:2]))
        raise InputError(
            f'Rows {rows} have the duplicate custom_id "{twice}". Drop one, or add a pair_uid column.'
        )


def write_openai_batch_file(batch_tbl: pd.DataFrame, path: AnyPath) -> AnyPath:
    """Write the requests as JSON Lines, and return `path`. The file appears only when it is whole.

    Warns if the Batch API would refuse the file for its size.
    """
    ids = _filled(batch_tbl, "custom_id")
    _require_unique(ids, batch_tbl)
    if absent := [name for name in _LINE if name not in batch_tbl]:
        raise InputError(f"The requests have no column {absent[0]}. Use build_openai_batch_requests.")
    encoder, buffer, size = msgspec.json.Encoder(), bytearray(), 0
    with replacing(UPath(path)) as file:
        for id_, method, url, body in zip(
            ids, *(batch_tbl[name].tolist() for name in _LINE[1:]), strict=True
        ):
            encoder.encode_into({"custom_id": id_, "method": method, "url": url, "body": body}, buffer, -1)
            buffer += b"\n"
            if len(buffer) > 2**18:
                size += file.write(buffer)
                del buffer[:]
        size += file.write(buffer)
    if len(ids) > LIMITS.requests_per_batch or size > LIMITS.bytes_per_batch:
        warnings.warn(
            f"{path} holds {len(ids):,} requests in {size / 1e6:,.0f} MB. The Batch API takes at most "
            f"{LIMITS.requests_per_batch:,} requests and {LIMITS.bytes_per_batch / 1e6:.0f} MB: "
            "split the table.",
            stacklevel=2,
        )
    return path


def parse_openai_batch_output(
    path: AnyPath | Iterable[AnyPath | None],
    pairs: pd.DataFrame | None = None,
    request_id_prefix: str = "EXP",
) -> pd.DataFrame:
    """One row for each custom_id in one or more result files, output and error files alike.

    `better_sample` is empty, and `reason` and `message` say why, where there is no clear verdict. Lines
    that cannot be read give one row without a custom_id. ID1, ID2 and better_id are filled in from the
    `pairs` that the requests were built from; they are never cut out of a custom_id.
    """
    paths = [path] if isinstance(path, str | os.PathLike | UPath) else [each for each in path if each]
    answers = list(one_per_request(chain.from_iterable(_read(paths))).values())

    def column(name: str, kind: pa.DataType) -> pa.Array:
        values = list(map(attrgetter(name), answers))
        # Most columns hold one value throughout, and converting values one by one is slow.
        if values and values.count(values[0]) == len(values):
            return pa.repeat(pa.scalar(values[0], kind), len(values))
        return pa.array(values, kind)

    ids, verdict = column("custom_id", pa.large_string()), pc.subtract(column("verdict", pa.int8()), 1)
    id1 = id2 = pa.nulls(len(answers), pa.large_string())
    if pairs is not None:
        rows = pc.index_in(ids, pa.array(_request_ids(pairs, request_id_prefix), pa.large_string()))
        if len(rows) and rows.null_count == len(rows):
            raise InputError("No custom_id in the results belongs to these pairs. Check request_id_prefix.")
        id1, id2 = (pa.array(_filled(pairs, name), pa.large_string()).take(rows) for name in ("ID1", "ID2"))
    table = pa.table(
        {
            "custom_id": ids,
            "ID1": id1,
            "ID2": id2,
            "better_sample": pa.array(["SAMPLE_1", "SAMPLE_2"], pa.large_string()).take(verdict),
            "better_id": pc.if_else(pc.equal(verdict, 0), id1, id2),
            **{name: column(name, kind) for name, kind in _ANSWER_COLUMNS.items()},
        }
    )
    frame: pd.DataFrame = table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    return frame


def _read(paths: list[AnyPath]) -> Iterator[Iterator[Answer]]:
    for path in paths:
        with UPath(path).open("rb") as file:
            yield read_answers(file)


def find_gaps(
    requests: pd.DataFrame, results: pd.DataFrame | AnyPath | Iterable[AnyPath | None]
) -> pd.DataFrame:
    """The rows of `requests` that have no verdict in `results`, with `reason` and `message` added.

    `results` is a parsed table, or the result files. The gaps can go straight to `write_openai_batch_file`.
    """
    if not isinstance(results, pd.DataFrame):
        results = parse_openai_batch_output(results)
    if not {"custom_id", "better_sample", "reason", "message"} <= set(results):
        raise InputError("results must be the result files, or a table from parse_openai_batch_output.")
    ids = pd.Series(_filled(requests, "custom_id"), dtype="str")
    is_gap = ~ids.isin(results["custom_id"][results["better_sample"].notna()]).to_numpy()
    why = results.drop_duplicates("custom_id", keep="last").set_index("custom_id").reindex(ids[is_gap])
    absent = missing()
    return requests[is_gap].assign(
        reason=why["reason"].fillna(str(absent.reason)).array,
        message=why["message"].fillna(str(absent.message)).array,
    )
