"""The leaderboard of the systems that the samples came from."""
