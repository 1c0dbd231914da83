"""OpenAI, and the servers that copy its API."""
