"""The front for the Gemini Developer API, version v1beta."""
