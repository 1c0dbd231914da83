"""Simulates the batch and live APIs of OpenAI, Anthropic and Gemini. Each one's subpackage is its "front"."""
