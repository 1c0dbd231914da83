"""The assets and their checks. Each does what the ledger owes, and can be run again at any time.

Every module of this folder is loaded into the code location.
"""
