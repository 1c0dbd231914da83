"""Who wrote each sample: the roster, the join to it, and keeping names out of the texts."""
