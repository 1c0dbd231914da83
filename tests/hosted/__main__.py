"""`make test-provider`: spend a few cents at each provider that has a key, and print what differs."""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pairwise_pipeline.errors import InputError, Stopped
from pairwise_pipeline.providers import DEFAULT_MODEL, dialect_for
from pairwise_pipeline.providers.options import JudgeSettings
from tests.hosted.checks import Trial

MODELS = (DEFAULT_MODEL, "claude-haiku-5-5", "gemini-3.5-flash-lite")


def check(folder, model, pause):
    """The number of assumptions that did not hold."""
    trial, differences = Trial(folder, model, pause), 0
    try:
        for assumption, holds, seen in trial.findings():
            print(f"{model}: {'ok' if holds else 'DIFFERS'}: {assumption} ({seen})\n", end="", flush=True)
            differences += not holds
    except (InputError, Stopped) as error:
        print(f"{model}: STOPPED: {error}\n", end="")
        return differences + 1
    # No provider tells an ordinary key what it was billed.
    print(f"{model}: compare ${trial.spent_usd:.6f} with the provider's own bill.\n", end="")
    return differences


def main(models, folder, pause=20):
    chosen = []
    for model in models:
        dialect = dialect_for(JudgeSettings(model=model))
        if os.environ.get(dialect.key_variable):
            print(f"{model}: asking {dialect.server}")
            chosen.append(model)
        else:
            print(f"{model}: skipped, as {dialect.key_variable} is not set")
    if not chosen:
        return 2
    print(f"Batches can take hours. The studies are in {folder}.", flush=True)
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(check, folder / f"study{n}", model, pause) for n, model in enumerate(chosen)]
    print(f"Assumptions that did not hold: {(differences := sum(run.result() for run in runs))}")
    return int(differences > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or MODELS, Path(tempfile.mkdtemp(prefix="pairwise-providers-"))))
