"""The result tables and the HTML page."""
