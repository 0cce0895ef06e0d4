"""A steady epoch of dlcli beside the alternatives, in seconds.

The contenders start together, and train a first epoch, which compiles. Then they take turns, one epoch each while the
others sit idle. Figures are the medians of those rounds.
"""

import argparse
import collections
import contextlib
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from arithmetic import training_flops
from common import heading, row, timed
from contenders import CONTENDERS, Runner
from prepare import EPOCHS, prepare
from random_models import random_workloads
from script_job import ScriptJob
from workloads import FIRST_EIGHT, WORKLOADS

ROUNDS = int(os.environ.get("ROUNDS", 3))
FAR_BEHIND = 1.4  # times the fastest alternative's epoch: such a contender runs only one round
# A contender that may stall is given up once it takes so many times as long as plain `fit`, if that takes part.
PATIENCE_AT_START = 1.5
PATIENCE_IN_A_ROUND = 2
LONGEST_WAIT_SECONDS = 300
COMPARED_EPOCH = 2  # the last that every contender trains
COLUMNS = (
    "Workload",
    "dlcli",
    "`fit`",
    "Tuned `fit`",
    "`fit` on JAX",
    "PyTorch",
    "× `fit`",
    "× fastest",
    "dlcli's GFLOP/s",
    f"Loss in epoch {COMPARED_EPOCH}, all",
)


def race(names, folder):
    """The runners, by name, once they have trained all their epochs."""
    with contextlib.ExitStack() as stack:
        runners = {}
        for name in names:
            runners[name] = Runner(name, folder)
            stack.callback(runners[name].stop)
        wait_for_first_epochs(runners)
        for _ in range(ROUNDS):
            run_round(runners)
            stop_those_far_behind(runners)
    return runners


def wait_for_first_epochs(runners):
    start = time.monotonic()
    for runner in runners.values():
        if not runner.may_stall:
            runner.wait_for_epoch(LONGEST_WAIT_SECONDS)
    patience = LONGEST_WAIT_SECONDS
    if fit_is_running(runners):
        patience = PATIENCE_AT_START * (time.monotonic() - start)
    for runner in runners.values():
        if runner.may_stall:
            runner.wait_for_epoch(start + patience - time.monotonic())


def run_round(runners):
    for runner in runners.values():
        if not runner.is_running:
            continue
        patience = LONGEST_WAIT_SECONDS
        if runner.may_stall and fit_is_running(runners):
            patience = PATIENCE_IN_A_ROUND * runners["fit"].steady_seconds  # its turn came earlier
        runner.train_epoch(patience)


def fit_is_running(runners):
    return "fit" in runners and runners["fit"].is_running


def stop_those_far_behind(runners):
    fastest = fastest_seconds(runners, set(runners) - {"dlcli"})
    for name, runner in runners.items():
        if name not in ("dlcli", "fit") and runner.is_running and runner.steady_seconds > FAR_BEHIND * fastest:
            runner.stop()


def fastest_seconds(runners, names):
    """None if none of them has a figure."""
    seconds = [runners[name].steady_seconds for name in names if name in runners]
    return min(filter(None, seconds), default=None)


def seconds_cell(runners, *names):
    outcomes = [runners[name].outcome for name in names if name in runners]
    return fastest_seconds(runners, names) or min(outcomes, default="")


def speedup(runners, names):
    ours = fastest_seconds(runners, ["dlcli"])
    theirs = fastest_seconds(runners, names)
    return theirs / ours if ours and theirs else ""


def epoch_gigaflops(folder):
    """Of text, only the real tokens count: work on padding is not needed."""
    job = ScriptJob.load(folder)
    x, _ = job.rows("train")
    rows_by_shape = {x.shape[1:]: len(x)}
    if job.is_text:
        rows_by_shape = collections.Counter((int(length),) for length in np.count_nonzero(x, axis=1))
    return sum(rows * training_flops(job.layers, shape) for shape, rows in rows_by_shape.items()) / 1e9


def loss_span(runners):
    trained = [runner for runner in runners.values() if len(runner.epochs) >= COMPARED_EPOCH]
    losses = [runner.epochs[COMPARED_EPOCH - 1]["loss"] for runner in trained]
    return f"{np.min(losses):.3g} to {np.max(losses):.3g}" if losses else ""


def warn_of_different_models(workload, runners):
    parameters = {name: runner.epochs[0]["parameters"] for name, runner in runners.items() if runner.epochs}
    if len(set(parameters.values())) > 1:
        print(f"{workload.name}: the contenders' trainable parameters differ: {parameters}", file=sys.stderr)


def print_details(workload, runners):
    print(workload, file=sys.stderr)
    for name, runner in runners.items():
        epochs = ", ".join(f"{epoch['seconds']:.3g} s (loss {epoch['loss']:.3g})" for epoch in runner.epochs)
        print(f"  {name}: {epochs} {runner.outcome}", file=sys.stderr)


def measure(workload, names, is_verbose):
    """Prints the workload's row. Returns dlcli's speed over that of `fit`, and over that of the fastest alternative."""
    with tempfile.TemporaryDirectory() as path:
        folder = Path(path)
        prepare(workload, folder, epochs=max(EPOCHS, ROUNDS + 1))
        runners = race(names, folder)
        gigaflops = epoch_gigaflops(folder)
    warn_of_different_models(workload, runners)
    if is_verbose:
        print_details(workload, runners)
    ours = fastest_seconds(runners, ["dlcli"])
    speedups = (speedup(runners, ["fit"]), speedup(runners, set(names) - {"dlcli"}))
    row(
        workload.name,
        seconds_cell(runners, "dlcli"),
        seconds_cell(runners, "fit"),
        seconds_cell(runners, "tuned", "XLA"),
        seconds_cell(runners, "JAX"),
        seconds_cell(runners, "PyTorch"),
        *speedups,
        gigaflops / ours if ours else "",
        loss_span(runners),
    )
    return speedups


def print_means(label, speedups):
    """A mean is left out if any workload lacks its figure."""
    means = [statistics.geometric_mean(column) if all(column) else "" for column in zip(*speedups, strict=True)]
    row(f"Geometric mean, {label}", *[""] * 5, *means, "", "")


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"default: all of {', '.join(WORKLOADS)}, or all the random ones")
    parser.add_argument("--random", type=int, metavar="N", help="N random models, in place of the named workloads")
    parser.add_argument("--seed", type=int, default=0, help="of the random models")
    parser.add_argument("--only", default=",".join(CONTENDERS), help="contenders (default: %(default)s)")
    parser.add_argument("--verbose", action="store_true", help="print each model, and every epoch's figures")
    options = parser.parse_args()
    known = WORKLOADS
    if options.random:
        known = {workload.name: workload for workload in random_workloads(options.random, options.seed)}
    contenders = options.only.split(",")
    for names, choices in ((options.workloads, known), (contenders, CONTENDERS)):
        if unknown := [name for name in names if name not in choices]:
            parser.error(f"expected some of {', '.join(choices)}, found {', '.join(unknown)}")
    options.workloads = [known[name] for name in options.workloads or known]
    options.only = [name for name in CONTENDERS if name in contenders]
    return options


def main():
    options = parse_options()
    heading(*COLUMNS)
    speedups = {workload.name: measure(workload, options.only, options.verbose) for workload in options.workloads}
    if set(FIRST_EIGHT) < set(speedups):
        print_means("first eight", [speedups[name] for name in FIRST_EIGHT])
    print_means(f"all {len(speedups)}", speedups.values())
    limit = float(timed([sys.executable, Path(__file__).with_name("machine_limit.py")]).output)
    print(f"\nThe machine's limit, on a large float32 matrix product: {limit:.0f} GFLOP/s.")


if __name__ == "__main__":
    main()
