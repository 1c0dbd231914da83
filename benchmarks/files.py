"""Writing requests and parsing results, beside plain loops and openbatch."""

import json
import shutil
import subprocess
import warnings

import openai

import pairwise_pipeline as pp
from benchmarks import baselines
from benchmarks.measure import PEERS_PYTHON, ROOT, cpu_seconds, row, samples, sandbox
from pairwise_pipeline.judge.prompts import TEMPLATES, TRAITS
from pairwise_pipeline.providers import dialect_for
from pairwise_pipeline.providers.http import RequestFile
from pairwise_pipeline.providers.options import JudgeSettings
from pairwise_pipeline.providers.requests import RequestFormat, custom_ids, escape

TRAIT = TRAITS["overall_quality"]


def _pairs(requests, size=2000, script="latin"):
    table = samples(requests // 5, size, script)
    return table, pp.sample_pairs(table, comparisons_per_sample=10)


def _through_frames(pairs, path):
    pp.write_openai_batch_file(pp.build_openai_batch_requests(pairs, baselines.MODEL, *TRAIT), path)


def _write(folder, what, table, pairs, peer=False):
    path, form = (
        folder / "requests.jsonl",
        RequestFormat(dialect_for(JudgeSettings(model=baselines.MODEL)), TRAIT, TEMPLATES["default"]),
    )
    texts = dict(zip(table.ID, table.text, strict=True))
    ids1, ids2 = pairs.ID1.tolist(), pairs.ID2.tolist()

    def as_the_assets_do():
        escaped = {id_: escape(text) for id_, text in texts.items()}
        first, second = ([escaped[id_] for id_ in ids] for ids in (ids1, ids2))
        # They hand this to the upload. Here it goes to disk, as the others' files do.
        with path.open("wb") as file:
            shutil.copyfileobj(
                RequestFile(form.lines(custom_ids("EXP", ids1, ids2), first, second, "token")), file
            )
        path.unlink()

    loop = cpu_seconds(lambda: (baselines.write_loop(pairs, path), path.unlink()))
    ours, frames = (
        cpu_seconds(as_the_assets_do),
        cpu_seconds(lambda: (_through_frames(pairs, path), path.unlink())),
    )
    against = f"{loop / ours:.1f}× as fast as the loop ({loop:.2f} s)"
    if peer:
        (folder / "pairs.json").write_text(json.dumps(pairs[["text1", "text2"]].to_numpy().tolist()))
        command = [PEERS_PYTHON, "-m", "benchmarks.baselines", "openbatch", folder / "pairs.json", path]
        theirs = float(subprocess.run(command, capture_output=True, check=True, cwd=ROOT).stdout)
        against += f", {theirs / ours:.1f}× openbatch ({theirs:.2f} s)"
    row(f"Write {what}, as the assets do", f"{ours:.2f} s", against)
    row(
        "The same through the DataFrame functions",
        f"{frames:.2f} s",
        f"{loop / frames:.1f}× as fast as the loop",
    )


def _parse(folder, what, requests, *switches):
    path = folder / "results.jsonl"
    _through_frames(_pairs(requests, size=200)[1], path)
    with sandbox("--batch-seconds", 0, *switches):
        client = openai.OpenAI()
        upload = client.files.create(file=path, purpose="batch")
        batch = client.batches.create(
            input_file_id=upload.id, endpoint="/v1/chat/completions", completion_window="24h"
        )
        client.files.content(client.batches.retrieve(batch.id).output_file_id).write_to_file(path)
    loop = cpu_seconds(lambda: baselines.parse_loop(path), 5)
    ours = cpu_seconds(lambda: pp.parse_openai_batch_output(path), 5)
    row(
        f"Parse {what}, all columns",
        f"{ours:.2f} s",
        f"{loop / ours:.1f}× as fast as the six-column loop ({loop:.2f} s)",
    )


def run(folder):
    warnings.filterwarnings("ignore", ".*The Batch API takes at most")
    _write(folder, "50,000 requests", *_pairs(50_000), peer=True)
    _write(folder, "2,000 requests on 50 KB essays", *_pairs(2000, size=50_000))
    _write(folder, "50,000 requests in Chinese characters", *_pairs(50_000, script="cjk"))
    _parse(folder, "50,000 results", 50_000)
    _parse(folder, "20,000 results with 1,500 tokens of text", 20_000, "--output-tokens", 1500)
