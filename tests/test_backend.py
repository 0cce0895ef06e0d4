"""Nothing outside the config changes a run."""

import pytest
from samples import config

import dlcli

pytestmark = pytest.mark.usefixtures("bare", "table")


def test_outside_settings_do_not_change_a_run(monkeypatch):
    monkeypatch.setenv("KERAS_MAX_EPOCHS", "1")
    assert len(dlcli.train(config()).history) == 2
