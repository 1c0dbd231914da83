"""Settings for a process of our own: a command, or a Dagster run. The Python functions leave them alone."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collecting_garbage_seldom() -> Iterator[None]:
    """A batch is 50,000 rows at once. At Python's usual pace, looking among them for cycles doubles a run."""
    usual = gc.get_threshold()
    gc.set_threshold(1_000_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def tune_libraries() -> None:
    """This acts only before NumPy and Arrow are loaded, and on child processes."""
    # Spare threads spin between a fit's small products.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own allocator keeps what it has freed from Python.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
