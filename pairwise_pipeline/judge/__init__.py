"""Prompts, verdicts and prices, for any provider."""
