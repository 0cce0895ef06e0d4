"""Which rows train, validate and test: by class, group or time, and apart from their copies."""
