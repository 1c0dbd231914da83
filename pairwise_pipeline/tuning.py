"""Settings for a process of our own: a command, or a Dagster run. The Python functions leave them alone."""

import gc


def collect_garbage_seldom() -> None:
    """A batch is 50,000 rows at once. At Python's usual pace, looking among them for cycles doubles a run."""
    gc.set_threshold(1_000_000)
