"""What makes the tests quicker, and must be set before anything else is imported."""

import os
import shutil
import tempfile

from pairwise_pipeline.tuning import tune_libraries

tune_libraries()

# Ledgers and Dagster's history wait for the disk at every commit, so they go in memory where there is room.
if "TMPDIR" not in os.environ and os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 2e9:
    os.environ["TMPDIR"] = tempfile.tempdir = "/dev/shm"
