"""The Gemini Developer API: its batches and live calls."""
