"""`make bench`, or `make bench ONLY="files live"`. Times are CPU seconds unless a row says otherwise."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import classes, documents, files, interfaces, siblings, studies
from benchmarks.measure import PEERS_PYTHON

PARTS = {
    "files": files.run,
    "documents": documents.run,
    "large": studies.large,
    "shapes": studies.shapes,
    "providers": studies.providers,
    "siblings": siblings.run,
    "classes": classes.speed,
    "many": studies.many,
    "live": studies.live,
    "commands": interfaces.commands,
    "daemon": interfaces.daemon,
}

chosen = sys.argv[1:] or [*PARTS, "fits"]
if unknown := set(chosen) - {*PARTS, "fits"}:
    sys.exit(f"There is no benchmark {unknown.pop()}. Choose from: {', '.join(PARTS)}, fits.")
for name in ("DAGSTER_HOME", "PAIRWISE_DATABASE_URL"):
    os.environ.pop(name, None)
print("| Work | Ours | Against |\n|---|---|---|", flush=True)
for name in (name for name in chosen if name in PARTS):
    with tempfile.TemporaryDirectory(prefix="pairwise-bench-") as folder:
        PARTS[name](Path(folder))
if "fits" in chosen:
    print(flush=True)
    subprocess.run([sys.executable, "-m", "benchmarks.fits", "--peers-python", PEERS_PYTHON], check=True)
