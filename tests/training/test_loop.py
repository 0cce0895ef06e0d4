"""When training stops, and which weights it keeps."""

import pytest
from samples import DENSE, config

import dlcli

pytestmark = pytest.mark.usefixtures("bare", "table")


def test_early_stopping_keeps_the_best_epoch():
    stated = config(
        layers=[DENSE | {"units": 200}, "Head"],
        optimizer={"learning_rate": 0.1},
        training={"epochs": 200, "early_stopping": {"patience": 3}},
    )
    run = dlcli.train(stated)
    losses = run.history.val_loss
    assert len(losses) == losses.argmin() + 4 and run.metrics["validation"]["bought"]["log_loss"] == pytest.approx(
        losses.min(), 1e-4
    )
    last = dlcli.train(stated, ["training.keep=last"])
    assert last.metrics["validation"]["bought"]["log_loss"] == pytest.approx(losses.iloc[-1], 1e-4)


def test_averaged_weights_are_the_ones_validated_and_kept():
    run = dlcli.train(config(optimizer={"use_ema": True, "ema_momentum": 0.95, "learning_rate": 0.05}))
    assert run.metrics["validation"]["bought"]["log_loss"] == pytest.approx(run.history.val_loss.min(), 1e-4)


def test_a_callback_that_restores_weights_decides_what_is_kept():
    restoring = {
        "type": "EarlyStopping",
        "monitor": "val_loss",
        "mode": "max",
        "patience": 9,
        "restore_best_weights": True,
    }
    callbacks = [restoring, {"type": "CSVLogger", "filename": "logs/log.csv"}]
    run = dlcli.train(
        config(optimizer={"use_ema": True, "ema_momentum": 0.8}, training={"epochs": 3, "callbacks": callbacks})
    )
    assert run.summary()["kept_epoch"] == 1
    assert run.metrics["validation"]["bought"]["log_loss"] == pytest.approx(run.history.val_loss[0], 1e-4)
