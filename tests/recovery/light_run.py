"""`pairwise run` without Dagster, for a child process that is cheap enough to kill often."""

import os
import resource
import sqlite3
import sys

import alembic.command  # noqa: F401
import genai_prices.data  # noqa: F401
import openai.resources  # noqa: F401

import pairwise_pipeline.providers.openai.client
import simulation.lab  # noqa: F401
from pairwise_pipeline.errors import Stopped
from pairwise_pipeline.ledger.ledger import LedgerError

# The imports above and this are done once, in the process that children fork from.
pairwise_pipeline.providers.http.ssl_context()


def run(lab, environment, file_limit):
    os.environ.clear()
    os.environ.update(environment)
    if file_limit:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
    try:
        lab.begin()
        sys.exit(lab.follow(seconds=100).state != "complete")
    except Stopped, OSError, LedgerError, sqlite3.OperationalError:
        sys.exit(3)
