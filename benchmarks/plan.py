"""Checks the rule that picks XLA or the plain graph: training seconds, compiling included, for short and long jobs."""

import json
import tempfile
from pathlib import Path

import workloads
from common import DLCLI, data_folder, heading, row, timed, write_config

heading("Workload", "Epochs", "Plain graph", "XLA", "The rule picks")
for name in ("table", "wide", "lstm", "transformer"):
    with tempfile.TemporaryDirectory() as folder:
        workloads.write_data(name, data_folder(), Path(folder, "data.npz"))
        for epochs in (1, 8):
            config, seconds = (
                write_config(Path(folder, "config.yaml"), workloads.dlcli_config(name, "data.npz", epochs)),
                [],
            )
            for mode in ("graph", "xla"):
                timed(
                    [
                        *DLCLI,
                        "train",
                        config,
                        f"runtime.compile={mode}",
                        "--run-dir",
                        run := Path(folder, f"{mode}{epochs}"),
                    ]
                )
                seconds.append(json.loads((run / "run.json").read_text())["timings"]["training"])
            row(
                name, epochs, *seconds, json.loads(timed([*DLCLI, "check", config, "--json"]).output)["plan"]["compile"]
            )
