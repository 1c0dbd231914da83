"""The first schema. There is nothing to run, because a new ledger is made at the latest revision.

The tests' stored studies of release 0.1.0 have its tables.
"""

revision = "0001"
down_revision = None
