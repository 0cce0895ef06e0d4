"""The benchmark's generator of random models."""

import runpy
from pathlib import Path

from dlcli.config.load import load_config

BENCHMARKS = Path(__file__).parent.parent / "benchmarks"


def test_random_models_follow_their_seed_and_their_configs_load(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    random_workloads = runpy.run_path(BENCHMARKS / "random_models.py")["random_workloads"]
    dlcli_config = runpy.run_path(BENCHMARKS / "prepare.py")["dlcli_config"]  # an export has a `prepare` module too

    workloads = random_workloads(27, seed=1)
    assert workloads == random_workloads(27, seed=1)
    assert [each.layers for each in workloads] != [each.layers for each in random_workloads(27, seed=2)]
    for workload in workloads:
        config = load_config(dlcli_config(workload))
        assert len(config.model.layers) == len(workload.layers)
        assert workload.rows >= workload.batch_size
