"""Default models and their training, as ordinary configs chosen from the data."""
