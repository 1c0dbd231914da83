"""The record of a study: tables, migrations and queries."""
