"""The fixtures that all tests share. Each test runs in an empty folder of its own."""

import os
import runpy
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

HOME = tempfile.TemporaryDirectory()
os.environ.update(DLCLI_CACHE=f"{HOME.name}/cache", DLCLI_STATE=f"{HOME.name}/state")
os.environ.pop("TF_CONFIG", None)
settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

from samples import ROOT, people  # noqa: E402

from dlcli import backend, registry  # noqa: E402
from dlcli.cli import run  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def two_devices():
    backend.load()
    import tensorflow as tf

    from dlcli.training import cores

    tf.config.set_visible_devices([], "GPU")
    tf.config.threading.set_inter_op_parallelism_threads(2)
    cores.start(threads=2)  # its devices serve as replicas too


@pytest.fixture(autouse=True)
def in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def bare(monkeypatch):
    """Train without the report and the ONNX model, for tests that are about neither."""
    from dlcli.pipeline import job

    finish = job.finish
    monkeypatch.setattr(job, "finish", lambda *arguments, extras: finish(*arguments, extras=False))


@pytest.fixture
def cli(capfd):
    def call(*arguments, status=0):
        capfd.readouterr()
        found = run(list(map(str, arguments)))
        out, err = capfd.readouterr()
        assert found == status, err
        return SimpleNamespace(out=out, err=err)

    return call


@pytest.fixture
def table(tmp_path):
    frame = people()
    frame.to_csv(tmp_path / "people.csv", index=False)
    return frame


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A finished run with a class and a number as targets. Tests that change it take a copy."""
    import dlcli

    folder = tmp_path_factory.mktemp("trained")
    people().to_csv(folder / "people.csv", index=False)
    layers = [{"type": "Dense", "name": "hidden", "units": 16, "activation": "relu"}]
    layers += [{"type": "Head", "from": "hidden", "target": name} for name in ("bought", "Spend ($)")]
    data = {"path": str(folder / "people.csv"), "target": ["bought", "Spend ($)"], "id": "id", "drop": ["tier"]}
    config = {
        "data": data,
        "model": {"layers": layers},
        "optimizer": {"learning_rate": 0.02},
        "training": {"epochs": 8},
    }
    run = dlcli.train(config, run_dir=folder / "run")
    run.data = folder / "people.csv"
    return run


@pytest.fixture
def copy(trained):
    """The folder of a copy of `trained`."""
    return Path(shutil.copytree(trained.path, "copy"))


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    """The made-up data of configs/data."""
    folder = tmp_path_factory.mktemp("samples")
    runpy.run_path(str(ROOT / "configs/data/make.py"))["main"](folder)
    return folder


@pytest.fixture(scope="session")
def real():
    if not os.environ.get("DLCLI_TEST_DATA"):
        pytest.skip("DLCLI_TEST_DATA is not set")
    return Path(os.environ["DLCLI_TEST_DATA"])


@pytest.fixture
def own_registries(monkeypatch):
    """What a test registers is forgotten after it."""
    for each in (registry.COLUMN_TYPES, registry.TARGET_KINDS, registry.TASKS):
        monkeypatch.setattr(each, "_entries", dict(each._entries))


@pytest.fixture
def shortcuts(monkeypatch):
    """The plan splits batches between two cores and cuts padding wherever it may, however small the job."""
    for name, value in {
        "training.shard_rule.SECONDS_PER_ACTIVATION": 1.0,
        "training.shard_rule.MULTIPLIES_PER_WEIGHT": 0,
    }.items():
        monkeypatch.setattr(f"dlcli.{name}", value)
