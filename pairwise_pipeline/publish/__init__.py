"""From the ledger to `Scores`, and on to the result files."""
