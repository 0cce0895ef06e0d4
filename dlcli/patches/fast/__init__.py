"""Faster forms of Keras's layers for training on a CPU. Each replaces a method of one layer while a step is traced."""

from dlcli import backend

backend.load()
