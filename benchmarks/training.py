"""A steady epoch of dlcli beside the alternatives, and the whole command beside a plain Keras script.

Each contender runs in its own process, in turn, for several rounds; figures are medians. A contender that is far
behind the fastest alternative in the first round is not run again. Usage: training.py [WORKLOAD ...]
"""

import csv
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path

import workloads
from common import DLCLI, ROOT, data_folder, heading, row, timed, write_config

ROUNDS = int(os.environ.get("ROUNDS", 3))
EPOCHS, SHORT_EPOCHS = 5, 2  # the short ones only give a steady epoch
FAR_BEHIND, SAME_ACCURACY, PATIENCE_SECONDS = 1.4, 0.04, 20
HERE = Path(__file__).parent


def script(python, file, *options, epochs=SHORT_EPOCHS, **env):
    def run(name, folder):
        done = timed(
            [python, HERE / file, name, folder / "data.npz", epochs, *options],
            env=env,
            timeout=PATIENCE_SECONDS + 4 * epochs,
        )
        return json.loads(done.output) | {"whole": done.seconds}

    return run


def ours(*overrides, epochs=EPOCHS):
    def run(name, folder):
        config, run = (
            write_config(folder / "config.yaml", workloads.dlcli_config(name, folder / "data.npz", epochs)),
            tempfile.mkdtemp(dir=folder),
        )
        done = timed([*DLCLI, "train", config, *overrides, "--run-dir", run, "--json"])
        seconds = [
            float(epoch["seconds"]) for epoch in csv.DictReader(Path(run, "history.csv").read_text().splitlines())
        ]
        return {
            "epochs": seconds,
            "accuracy": json.loads(done.output)["metrics"]["test"]["y"]["accuracy"],
            "whole": done.seconds,
        }

    return run


CONTENDERS = {
    "dlcli": ours(),
    "fit": script(sys.executable, "with_keras.py", 1, 0, epochs=EPOCHS),
    "tuned": script(sys.executable, "with_keras.py", 32, 0),
    "tuned XLA": script(sys.executable, "with_keras.py", 32, 1),
    "JAX": script(ROOT / ".bench/jax/bin/python", "with_keras.py", 1, 0, epochs=EPOCHS, KERAS_BACKEND="jax"),
    "PyTorch": script(ROOT / ".bench/torch/bin/python", "with_torch.py", epochs=EPOCHS),
    "auto": ours("runtime.precision=auto"),
}
ALTERNATIVES = ("fit", "tuned", "tuned XLA", "JAX", "PyTorch")


def measure(name, folder):
    workloads.write_data(name, data_folder(), folder / "data.npz")
    results = {contender: [] for contender in CONTENDERS}

    def steady(contender):
        return (
            statistics.median(statistics.median(each["epochs"][1:]) for each in results[contender])
            if results[contender]
            else float("inf")
        )

    for number in range(ROUNDS):
        for contender, run in CONTENDERS.items():
            if (
                number
                and contender not in ("dlcli", "fit")
                and steady(contender) > FAR_BEHIND * min(map(steady, ALTERNATIVES))
            ):
                continue
            try:
                results[contender].append(run(name, folder))
            except TimeoutError:
                print(f"{name}: {contender} gave up", file=sys.stderr)
    accuracies = {
        contender: runs[0]["accuracy"]
        for contender, runs in results.items()
        if runs and len(runs[0]["epochs"]) == EPOCHS
    }
    if max(accuracies.values()) - min(accuracies.values()) > SAME_ACCURACY:
        sys.exit(f"{name}: the contenders do not reach the same accuracy: {accuracies}")
    whole = [statistics.median(each["whole"] for each in results[contender]) for contender in ("dlcli", "fit")]
    return {contender: steady(contender) for contender in CONTENDERS}, whole, accuracies


def main(names):
    heading(
        "Workload",
        "dlcli",
        "`fit`",
        "Tuned `fit`",
        "`fit` on JAX",
        "PyTorch",
        "× `fit`",
        "× fastest",
        "`precision: auto`",
        "Test accuracy, all",
    )
    ratios, wholes = {}, {}
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            seconds, wholes[name], accuracies = measure(name, Path(folder))
        ratios[name] = (
            seconds["fit"] / seconds["dlcli"],
            min(seconds[contender] for contender in ALTERNATIVES) / seconds["dlcli"],
        )
        others = (seconds["fit"], min(seconds["tuned"], seconds["tuned XLA"]), seconds["JAX"], seconds["PyTorch"])
        span = f"{min(accuracies.values()):.3f} to {max(accuracies.values()):.3f}"
        row(
            name,
            seconds["dlcli"],
            *("gave up" if value == float("inf") else value for value in others),
            *ratios[name],
            seconds["auto"],
            span,
        )
    for label, group in (("first five", workloads.FIRST_FIVE), ("all eight", list(workloads.WORKLOADS))):
        if set(group) <= set(ratios):
            row(
                f"Geometric mean, {label}",
                *[""] * 5,
                *(statistics.geometric_mean(ratios[name][index] for name in group) for index in (0, 1)),
                "",
                "",
            )
    heading(f"Workload, {EPOCHS} epochs", "`dlcli train`", "Keras script", "Ratio")
    for name, (mine, theirs) in wholes.items():
        row(name, mine, theirs, theirs / mine)


if __name__ == "__main__":
    main(sys.argv[1:] or list(workloads.WORKLOADS))
