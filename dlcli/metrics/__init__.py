"""Metrics over rows that arrive in pieces: their names, directions and running sums."""
