"""Checks the rule that picks XLA or the plain graph: training seconds, compiling included, for short and long jobs."""

import json
import tempfile
from pathlib import Path

from common import DLCLI, heading, row, timed
from prepare import prepare
from workloads import WORKLOADS


def training_seconds(config, mode):
    run = config.parent / mode
    timed([*DLCLI, "train", config, f"runtime.compile={mode}", "--run-dir", run])
    return json.loads((run / "run.json").read_text())["timings"]["training"]


def measure(name, epochs):
    with tempfile.TemporaryDirectory() as folder:
        config = prepare(WORKLOADS[name], Path(folder), epochs)
        seconds = [training_seconds(config, mode) for mode in ("graph", "xla")]
        checked = json.loads(timed([*DLCLI, "check", config, "--json"]).output)
    row(name, epochs, *seconds, checked["plan"]["compile"])


if __name__ == "__main__":
    heading("Workload", "Epochs", "Plain graph", "XLA", "The rule picks")
    for name in ("table", "wide", "lstm", "transformer"):
        for epochs in (1, 8):
            measure(name, epochs)
