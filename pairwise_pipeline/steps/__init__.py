"""What each asset does, and what a study owes next."""
