"""The front for Anthropic's Messages and Message Batches."""
