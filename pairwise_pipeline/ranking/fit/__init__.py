"""From judgments to scores."""
