"""YAML to a validated, frozen `Config`."""
