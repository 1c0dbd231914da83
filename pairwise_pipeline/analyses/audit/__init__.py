"""The judge's bias, against people's marks."""
