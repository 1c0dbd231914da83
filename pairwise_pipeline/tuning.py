"""Settings of the process. All but `tune_libraries` are undone when their block ends."""

import gc
import os
import signal
import threading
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


@contextmanager
def interruptible() -> Iterator[None]:
    """Dagster makes SIGTERM do what SIGINT does, and leaves it so. A background job ignores SIGINT."""
    names = ("SIGINT", "SIGTERM", "SIGBREAK") if threading.current_thread() is threading.main_thread() else ()
    usual = {number: signal.getsignal(number) for number in signal.Signals if number.name in names}
    if usual.get(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        for number, handler in usual.items():
            if handler is not None:
                signal.signal(number, handler)


def tune_libraries() -> None:
    """This acts only before NumPy and Arrow are loaded, and on child processes."""
    # Spare threads spin between a fit's small products.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own allocator keeps what it has freed from Python.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
