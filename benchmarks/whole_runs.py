"""The whole `dlcli train` beside a plain Keras script, and dlcli's steady epoch under `precision: auto`.

Each runs in turn, for several rounds, and figures are medians. Usage: whole_runs.py [WORKLOAD ...]
"""

import csv
import os
import statistics
import sys
import tempfile
from pathlib import Path

from common import DLCLI, heading, row, timed
from contenders import KERAS
from prepare import EPOCHS, prepare
from workloads import FIRST_EIGHT, WORKLOADS

ROUNDS = int(os.environ.get("ROUNDS", 3))


def train(config, *overrides):
    """The timed command, and the seconds of its steady epoch."""
    run = Path(tempfile.mkdtemp(dir=config.parent))
    done = timed([*DLCLI, "train", config, *overrides, "--run-dir", run])
    _, *steady_epochs = csv.DictReader((run / "history.csv").read_text().splitlines())
    return done, statistics.median(float(epoch["seconds"]) for epoch in steady_epochs)


def run_round(config):
    ours, float32_epoch = train(config)
    theirs = timed([sys.executable, KERAS, config.parent, f"--epochs={EPOCHS}"])
    _, auto_epoch = train(config, "runtime.precision=auto")
    return {
        "our_seconds": ours.seconds,
        "our_megabytes": ours.megabytes,
        "their_seconds": theirs.seconds,
        "their_megabytes": theirs.megabytes,
        "float32_epoch": float32_epoch,
        "auto_epoch": auto_epoch,
    }


def measure(workload):
    with tempfile.TemporaryDirectory() as folder:
        config = prepare(workload, Path(folder))
        rounds = [run_round(config) for _ in range(ROUNDS)]
    median = {name: statistics.median(figures[name] for figures in rounds) for name in rounds[0]}
    row(
        workload.name,
        f"{median['our_seconds']:.2f} s, {median['our_megabytes']:.0f} MB",
        f"{median['their_seconds']:.2f} s, {median['their_megabytes']:.0f} MB",
        median["their_seconds"] / median["our_seconds"],
        median["float32_epoch"],
        median["auto_epoch"],
    )


if __name__ == "__main__":
    heading(
        f"Workload, {EPOCHS} epochs",
        "`dlcli train`",
        "Keras script",
        "Ratio",
        "An epoch in float32",
        "With `precision: auto`",
    )
    for name in sys.argv[1:] or FIRST_EIGHT:
        measure(WORKLOADS[name])
