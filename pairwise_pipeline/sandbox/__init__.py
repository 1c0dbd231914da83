"""A simulation of OpenAI's Files, Batch and synchronous APIs."""
