"""A run's files describe one model, wherever its extension or its first finish is cut off."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from faults import remains_of_kills, stop_at
from samples import assert_same_weights, config, people

import dlcli
from dlcli.errors import JobError, Stopped
from dlcli.rundir.directory import RunDir

RESULTS = {"metrics.json", "model.keras", "report.html", "cache/model.onnx"}


def contents(run):
    """Every file that describes the model, once dlcli has opened the run."""
    RunDir(Path(run)).record()
    files = {path.relative_to(run).as_posix(): path for path in Path(run).rglob("*") if path.is_file()}
    return {name: path.read_bytes() for name, path in files.items() if "/." not in f"/{name}" and name != "train.log"}


def assert_same_model(run, expected):
    assert_same_weights(run, expected)
    histories = [pd.read_csv(Path(each) / "history.csv").drop(columns="seconds") for each in (run, expected)]
    pd.testing.assert_frame_equal(*histories, check_exact=True)
    for name in ("metrics.json", "encoders.json", "summary.txt", "config.yaml"):
        assert (Path(run) / name).read_bytes() == (Path(expected) / name).read_bytes(), name
    assert RunDir(Path(run)).status() == "finished" and not list(Path(run).glob(".[dp]*"))


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """A run of 2 epochs, the same extended until its patience runs out, and all that kills could have left."""
    folder = tmp_path_factory.mktemp("extension")
    people().to_csv(folder / "people.csv", index=False)
    data = {"path": str(folder / "people.csv"), "columns": {"bought": {"threshold": "best_f1"}}}
    training = {"checkpoint_seconds": 0, "early_stopping": {"patience": 3, "min_delta": 10}}
    stated = config(data=data, training=training, optimizer={"learning_rate": 0.02}, runtime={"compile": "graph"})
    with remains_of_kills(folder / "first") as first_kills:
        dlcli.train(stated, run_dir=folder / "first")
    (folder / "first/plots/importance.png").write_text("of the first model")
    shutil.copytree(folder / "first", folder / "extended")
    with remains_of_kills(folder / "extended") as kills:
        dlcli.resume(folder / "extended", epochs=9)
    return SimpleNamespace(first=folder / "first", extended=folder / "extended", first_kills=first_kills, kills=kills)


def opened(copy):
    return shutil.copytree(copy, Path("opened") / copy.name)


def test_a_killed_extension_leaves_the_old_run_or_the_new_one(job):
    old = contents(job.first)
    new = contents(job.extended)
    assert old.keys() - new.keys() == {"plots/importance.png"} and new.keys() >= RESULTS
    assert all(old[name] != new[name] for name in (*RESULTS, "encoders.json", "history.csv", "config.yaml"))
    states = [[old, new].index(contents(opened(copy))) for copy in job.kills]
    assert states == sorted(states) and set(states) == {0, 1}


def test_a_killed_first_finish_leaves_all_of_its_results_or_none(job):
    whole = contents(job.first)
    del whole["plots/importance.png"]
    for copy in map(opened, (copy for copy in job.first_kills if (copy / "run.json").exists())):
        left = contents(copy)
        assert left == whole or (not RESULTS & left.keys() and RunDir(copy).status() == "interrupted")


@pytest.mark.parametrize("every", [0, pytest.param(1, marks=pytest.mark.stress)])
def test_resume_continues_a_killed_extension_exactly(job, bare, every):
    begun = next(index for index, copy in enumerate(job.kills) if copy.name.endswith("state.safetensors"))
    published = next(index for index, copy in enumerate(job.kills) if copy.name.endswith(".published"))
    moments = range(begun, len(job.kills)) if every else (begun, begun + 5, published)
    for index in moments:
        assert_same_model(dlcli.resume(opened(job.kills[index])), job.extended)


@pytest.mark.parametrize("error", [Stopped("Stopped", 15), JobError("The loss is not a number.")])
def test_a_stopped_or_failed_extension_leaves_the_run_in_use(job, bare, cli, monkeypatch, error):
    shutil.copytree(job.first, "runs/a")
    shutil.copytree(job.first, "runs/b")
    RunDir(Path("runs/b")).update(created=RunDir(job.first).record().created + "0", name="later")
    before = dlcli.load("model")
    scores = before.evaluate()
    stop_at(monkeypatch, 2, error)
    cli("resume", "runs/a", "--epochs", 9, status=error.status)
    assert contents("runs/a") == contents(job.first) and dlcli.load("model").evaluate() == scores
    cli("resume")
    assert_same_model("runs/a", job.extended)
    assert before.evaluate()["bought"]["log_loss"] == pytest.approx(before.metrics["test"]["bought"]["log_loss"], 1e-4)


def test_an_extension_that_failed_can_be_made_shorter(job, bare, monkeypatch):
    shutil.copytree(job.first, "run")
    stop_at(monkeypatch, 2, JobError("The loss is not a number."))
    with pytest.raises(JobError):
        dlcli.resume("run", epochs=9)
    assert dlcli.resume("run", epochs=3).history.loss.tolist() == dlcli.load(job.extended).history.loss.tolist()[:3]


def test_published_files_never_follow_a_link_out_of_the_run(job):
    shutil.copytree(job.first, "run")
    Path("mine").mkdir()
    Path("mine/notes.txt").touch()
    Path("run/.published").symlink_to("../mine")
    with pytest.raises(dlcli.InputError, match="outside the run"):
        dlcli.load("run")
    assert Path("mine/notes.txt").exists()
