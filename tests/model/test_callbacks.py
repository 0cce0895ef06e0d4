"""The config's Keras callbacks."""

import numpy as np
import pytest
from samples import config, write

import dlcli

pytestmark = pytest.mark.usefixtures("bare", "table")


def test_callbacks_work_and_write_into_the_run():
    write(
        "mine.py",
        "import keras\nclass Count(keras.callbacks.Callback):\n    def on_train_batch_end(self, batch, logs):\n       "
        " print(batch, logs['loss'], file=open('steps.txt', 'a'))",
    )
    callbacks = [
        "mine.py:Count",
        "TensorBoard",
        {"type": "CSVLogger", "filename": "log.csv"},
        {"type": "ReduceLROnPlateau", "patience": 1, "min_delta": 9, "monitor": "val_auc"},
    ]
    run = dlcli.train(config(training={"epochs": 3, "callbacks": callbacks}))
    assert np.loadtxt("steps.txt")[:, 0].tolist() == list(range(7)) * 3
    assert run.history.learning_rate.tolist() == pytest.approx([1e-3, 1e-3, 1e-4])
    assert len((run.path / "log.csv").read_text().splitlines()) == 4 and list(
        run.path.glob("tensorboard/train/events*")
    )


def test_a_missing_extra_is_named_before_training(cli, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    assert (
        "'tensorboard' extra"
        in cli("train", write("c.yaml", config(training={"callbacks": ["TensorBoard"]})), status=2).err
    )
