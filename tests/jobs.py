"""Helpers for tests that drive the training loop themselves."""

from samples import DENSE

from dlcli.config.load import load_config
from dlcli.pipeline.data import load_data
from dlcli.pipeline.environment import start
from dlcli.pipeline.setup import set_up

NOISY = [DENSE, "BatchNormalization", {"type": "Dropout", "rate": 0.3}, "Head"]


def job_of(stated):
    loaded = load_config(stated)
    return set_up(start(loaded), load_data(loaded))
