"""Ctrl-C and SIGTERM stop a run where it can resume."""

import signal

import pytest
from samples import config, finished, spawn, wait_for, write

import dlcli


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_checkpoints_and_the_run_already_predicts(table, cli, number):
    process = spawn("train", write("c.yaml", config(training={"epochs": 10**6})), "--run-dir", "run")
    wait_for(process, "Epoch       3/")
    assert "Another process is training" in cli("resume", "run", status=2).err
    process.send_signal(number)
    assert "dlcli resume run" in finished(process, 128 + number)[1]
    run = dlcli.load("run")
    assert run.directory.status() == "interrupted"
    assert run.evaluate(split="validation")["bought"]["log_loss"] == pytest.approx(run.history.val_loss.min(), 1e-4)


def test_a_signal_while_the_step_is_traced_is_a_stop_and_no_fault_of_the_model(table, bare, monkeypatch):
    from dlcli.training.engine import Engine

    trace = Engine.trace

    def trace_as_tensorflow_does(engine):
        try:
            signal.raise_signal(signal.SIGINT)
        except BaseException:
            raise TypeError("Failed to convert elements") from None
        trace(engine)

    with monkeypatch.context() as patch, pytest.raises(dlcli.Stopped):
        patch.setattr(Engine, "trace", trace_as_tensorflow_does)
        dlcli.train(config(), run_dir="run")
    assert len(dlcli.resume("run").history) == 2
