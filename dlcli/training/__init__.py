"""The step, the block loop, the execution plan, devices and checkpoints."""

from dlcli import backend

backend.load()
