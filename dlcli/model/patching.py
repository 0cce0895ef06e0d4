"""Replaces a method of one layer for a while."""

from dlcli.patches.methods import patch_method

__all__ = ["patch_method"]
