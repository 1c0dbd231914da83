"""What a user would write instead, and two peers. None of it imports the product.

python -m benchmarks.baselines study SAMPLES.csv REQUESTS
python -m benchmarks.baselines openbatch PAIRS.json OUT.jsonl
python -m benchmarks.baselines pairsort < JOB.json
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

MODEL = "gpt-5.6-luna"
# As long as the product's default prompt.
TEMPLATE = (
    "Which is better? " * 35 + "\n<SAMPLE_1>\n{first}\n</SAMPLE_1>\n\n<SAMPLE_2>\n{second}\n</SAMPLE_2>\n"
    "<BETTER_SAMPLE>SAMPLE_1</BETTER_SAMPLE> or <BETTER_SAMPLE>SAMPLE_2</BETTER_SAMPLE>"
)


def write_loop(pairs, path):
    with open(path, "w") as file:
        for pair in pairs.itertuples():
            prompt = TEMPLATE.format(first=pair.text1, second=pair.text2)
            body = {"model": MODEL, "messages": [{"role": "user", "content": prompt}]}
            line = {
                "custom_id": f"{pair.Index}",
                "method": "POST",
                "url": "/v1/chat/completions",
                "body": body,
            }
            file.write(json.dumps(line) + "\n")


def parse_loop(path):
    """Six columns."""
    rows = []
    with open(path, "rb") as file:
        for line in file:
            result = json.loads(line)
            body = result["response"]["body"]
            content, usage = body["choices"][0]["message"]["content"], body["usage"]
            winner = 1 if "SAMPLE_1<" in content else 2
            tokens = usage["prompt_tokens"], usage["completion_tokens"]
            rows.append((result["custom_id"], body["model"], content, winner, *tokens))
    return pd.DataFrame(rows, columns=["custom_id", "model", "content", "winner", "input", "output"])


def study(samples, requests):
    """Build, upload, download and parse, until all is answered. No ledger, scores or result files."""
    import openai

    client, texts = openai.OpenAI(), pd.read_csv(samples)["text"].to_numpy(object)
    first, second = np.random.default_rng(1).integers(len(texts), size=(2, int(requests)))
    unanswered, results = pd.DataFrame({"text1": texts[first], "text2": texts[second]}, dtype=object), []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "batch.jsonl")
        while len(unanswered):
            batches = []
            for start in range(0, len(unanswered), 38_000):
                write_loop(unanswered[start : start + 38_000], path)
                with path.open("rb") as file:
                    upload = client.files.create(file=file, purpose="batch")
                endpoint = "/v1/chat/completions"
                batches.append(
                    client.batches.create(input_file_id=upload.id, endpoint=endpoint, completion_window="24h")
                )
            for batch in batches:
                while not (batch := client.batches.retrieve(batch.id)).output_file_id:
                    time.sleep(1)
                client.files.content(batch.output_file_id).write_to_file(path)
                client.files.delete(batch.input_file_id)
                results.append(parse_loop(path))
            unanswered = unanswered[
                ~unanswered.index.isin(pd.concat(results[-len(batches) :]).custom_id.astype(int))
            ]
    assert sum(map(len, results)) == int(requests)


def openbatch(pairs, path):
    """Prints the best CPU time of three."""
    from openbatch import BatchCollector

    rows, times = json.loads(Path(pairs).read_text()), []
    for _ in range(3):
        start, collector = time.process_time(), BatchCollector(path)
        for number, (first, second) in enumerate(rows):
            messages = [{"role": "user", "content": TEMPLATE.format(first=first, second=second)}]
            collector.chat.completions.create(custom_id=str(number), model=MODEL, messages=messages)
        times.append(time.process_time() - start)
        os.remove(path)
    print(min(times))


def pairsort():
    """Reads all pairs' probabilities, a budget of pairs and a number of seeds. Prints calls and places."""
    import pairsort

    chances, budget, seeds = json.load(sys.stdin)
    calls, results = [], []

    def judge(_question, first, second):
        calls.append(1)
        return chances[int(first)][int(second)]

    for seed in range(seeds):
        calls.clear()
        items = [str(number) for number in range(len(chances))]
        result = pairsort.sort(items, "Which is better?", judge=judge, budget=budget, cache=False, seed=seed)
        results.append([len(calls), np.argsort(result.order).tolist()])
    print(json.dumps(results))


if __name__ == "__main__":
    {"study": study, "openbatch": openbatch, "pairsort": pairsort}[sys.argv[1]](*sys.argv[2:])
