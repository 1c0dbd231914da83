"""What each asset does."""
