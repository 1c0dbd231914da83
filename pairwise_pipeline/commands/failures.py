"""The failures that are no fault of ours, and so get a message in place of a traceback."""

import sqlite3

from pairwise_pipeline.errors import InputError, Stopped
from pairwise_pipeline.ledger.ledger import LedgerError

FAILURES = (InputError, Stopped, OSError, LedgerError, sqlite3.DatabaseError)


def explained(error: Exception) -> InputError | Stopped:
    if isinstance(error, InputError | Stopped):
        return error
    said = str(getattr(error, "orig", error)).strip()
    return Stopped(
        f"A file or a database could not be used: {said}\nPut that right, and run the command again."
    )
