"""A `Config` and the data's encoding to a Keras model, its losses, metrics and optimizer."""

from dlcli import backend

backend.load()
