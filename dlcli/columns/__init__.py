"""Column types. `base.py` is their contract, and `dlcli/registry.py` lists them."""
