"""Tables of judgments that were made elsewhere."""
