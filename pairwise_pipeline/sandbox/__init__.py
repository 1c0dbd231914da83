"""A simulation of the batch and live APIs of OpenAI, Anthropic and Gemini: one core, and a front for each."""
