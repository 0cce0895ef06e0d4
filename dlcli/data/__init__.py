"""Sources to columns to splits to typed arrays."""
