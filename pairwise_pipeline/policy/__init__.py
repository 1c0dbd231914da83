"""Decisions about a study: what comes next, and how much may be sent. Nothing here acts."""
