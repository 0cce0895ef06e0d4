"""Files, folders and rows in memory to chunks of raw cells."""
