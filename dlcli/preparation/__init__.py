"""A config's data to a fitted encoding: read, typed, split and audited."""
