"""Data and configs that several tests share."""

import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from safetensors.numpy import load_file

ROOT = Path(__file__).resolve().parent.parent
SPEND = "Spend ($)"
DENSE = {"type": "Dense", "name": "hidden", "units": 8, "activation": "relu"}


def people(rows=301, seed=0):
    rng = np.random.default_rng(seed)
    age, city = rng.normal(40, 12, rows).round(1), rng.choice(["Oslo", "Lima", "Zürich"], rows)
    score = (age - 40) / 12 + (city == "Lima") + rng.normal(0, 0.3, rows)
    return pd.DataFrame(
        {
            "id": [f"{number:04}" for number in range(rows)],
            "age": np.where(rng.random(rows) < 0.05, np.nan, age),
            "noise": rng.normal(size=rows).round(2),
            "city": city,
            "bought": np.where(score > 0.6, "yes", "no"),
            "tier": np.digitize(score, [-0.3, 0.9]) + 1,
            "Spend ($)": (2e5 + 4e4 * score).round(2),
        }
    )


def config(target="bought", layers=(DENSE, "Head"), data=None, **sections):
    """A small config for the `table` fixture."""
    targets = [target] if isinstance(target, str) else target
    drop = [name for name in ("bought", "tier", "Spend ($)") if name not in targets]
    stated = {"data": {"path": "people.csv", "target": target, "id": "id", "drop": drop} | (data or {})}
    training = {"epochs": 2} | sections.pop("training", {})
    return stated | ({"model": {"layers": list(layers)}} if layers else {}) | {"training": training} | sections


def write(name, value):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(value if isinstance(value, str) else yaml.safe_dump(value, sort_keys=False), "utf-8")
    return name


def prepared(stated):
    """The data half of a job, with no Keras."""
    from dlcli.config.load import load_config
    from dlcli.pipeline.data import load_data

    return load_data(load_config(stated))


def column(values):
    """A column as a program would give it."""
    from dlcli.data.sources.memory import from_memory
    from dlcli.data.table import Origin

    return from_memory({"c": values}, Origin("test", Path.cwd()))["c"]


def fitted(kind, values, **options):
    from dlcli.columns.base import Fitting
    from dlcli.config.columns import ColumnConfig
    from dlcli.registry import COLUMN_TYPES

    return COLUMN_TYPES[kind].fit(Fitting("c", lambda: [column(values)], ColumnConfig(**options)))


def target_of(kind, **fields):
    """A target called y, with no column behind it."""
    from dlcli.registry import TARGET_KINDS

    return TARGET_KINDS[kind].model_construct(name="y", key="y", **fields)


def weights(run):
    return load_file(Path(run) / "weights.safetensors")


def assert_same_weights(first, second, tolerance=0.0):
    first, second = weights(first), weights(second)
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_allclose(first[name], second[name], rtol=0, atol=tolerance, err_msg=name)


def spawn(*arguments, prefix=(), **env):
    command = [*prefix, sys.executable, "-m", "dlcli", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=os.environ | env)


def finished(process, status=0):
    try:
        out, err = process.communicate(timeout=240)
    finally:
        process.kill()
    assert process.returncode == status, err
    return out, err


def loaded_modules(*arguments, status=0):
    """The top-level modules that one command imports, in a process of its own."""
    script = "import sys; from dlcli.cli import run; status = run(sys.argv[1:]); print('\\n', status, *sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True, check=True
    )
    found, *modules = done.stdout.splitlines()[-1].split()
    assert int(found) == status, done.stderr
    return set(modules)


def refusal(text, *overrides):
    """The message that a config of this text is refused with."""
    from dlcli import InputError
    from dlcli.config.layers import leaves
    from dlcli.config.load import load_config

    with pytest.raises(InputError) as caught:
        leaves(load_config(write("c.yaml", text), overrides))
    return str(caught.value)


def frame_of(text):
    """What `predict` printed."""
    return pd.read_csv(io.StringIO(text), dtype={"id": str})


def history(run):
    """The part of a run's history that repeats exactly."""
    return pd.read_csv(Path(run) / "history.csv").drop(columns="seconds")


def wait_for(process, words):
    for line in process.stderr:
        if words in line:
            return
    raise AssertionError(f"the process ended before it said {words!r}")
