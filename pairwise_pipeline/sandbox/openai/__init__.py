"""The front for OpenAI, and for Azure and Ollama, which speak its dialect."""
