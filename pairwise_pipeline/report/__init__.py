"""The HTML pages, and the checks that they open with."""
