"""One outside resource per module, and no policy."""
