"""The run directory: its paths, status, lock and atomic writes."""
