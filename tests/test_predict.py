import io
import json
import shutil
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import ROOT, config, finished, people, spawn, write
from sklearn import metrics

import dlcli
from dlcli.metrics.names import Metric
from dlcli.metrics.state import MetricState
from dlcli.targets.base import Target

SPEND = "Spend ($)"


def frame_of(text):
    return pd.read_csv(io.StringIO(text), dtype={"id": str})


@pytest.fixture
def copy(trained):
    return Path(shutil.copytree(trained.path, "copy"))


def test_the_run_directory(trained):
    names = (
        "config.yaml run.json model.keras weights.safetensors encoders.json splits.npz history.csv metrics.json"
        " summary.txt report.html plots train.log checkpoint cache"
    )
    assert set(names.split()) <= {path.name for path in trained.path.iterdir()}
    record = trained.directory.record()
    assert (record["format"], record["status"], record["onnx"]["used"]) == (1, "finished", True)
    assert list(trained.history)[:5] == ["epoch", "loss", "val_loss", "bought_accuracy", "val_bought_accuracy"]
    assert (
        list(trained.history)[-2:] == ["learning_rate", "seconds"] and "Epoch 8/8" in trained.directory.log.read_text()
    )


def test_evaluate_agrees_with_scikit_learn_on_what_predict_writes(trained, cli):
    said = frame_of(cli("predict", trained.path).out)
    assert list(said) == ["id", "bought", "bought_prob_no", "bought_prob_yes", SPEND]
    truth, scores = people().set_index("id").loc[said.id], json.loads(cli("evaluate", trained.path, "--json").out)
    expected = {
        "rows": 60,
        "accuracy": metrics.accuracy_score(truth.bought, said.bought),
        "f1": metrics.f1_score(truth.bought, said.bought, average="macro"),
        "auc": metrics.roc_auc_score(truth.bought, said.bought_prob_yes),
        "log_loss": metrics.log_loss(truth.bought, said.bought_prob_yes),
    }
    assert {name: scores["bought"][name] for name in expected} == pytest.approx(expected, 1e-6)
    assert scores[SPEND]["r2"] == pytest.approx(metrics.r2_score(truth[SPEND], said[SPEND]), 1e-5)
    assert scores[SPEND]["rmse"] == pytest.approx(trained.metrics["test"][SPEND]["rmse"], 1e-5)
    mean = people()[SPEND][np.load(trained.path / "splits.npz")["train"]].mean()
    assert scores[SPEND]["baseline"]["mae"] == pytest.approx((truth[SPEND] - mean).abs().mean())
    assert "precision" in (shown := cli("evaluate", trained.path).out) and "confusion" in shown


@given(st.sampled_from(["binary", "multiclass", "multilabel"]), st.integers(0, 999), st.integers(1, 5))
def test_tallies_in_pieces_equal_scikit_learn(kind, seed, pieces):
    rng, size = np.random.default_rng(seed), 2 if kind == "binary" else 4
    chances = rng.integers(1, 6, (60, size))  # with ties
    chances = (chances / chances.sum(1, keepdims=True)).astype(np.float32)
    truth = rng.permutation(60) % size if kind != "multilabel" else rng.integers(2, size=(60, size))
    target, predicted = (
        Target(name="y", key="y", kind=kind, shape=[size], classes=list("abcd")[:size]),
        chances[:, 1:] if kind == "binary" else chances,
    )
    names = ["accuracy", "f1", "auc", "pr_auc", "precision", "recall"]
    tally = MetricState(target, [Metric(name, name) for name in names])
    for rows in np.array_split(np.arange(60), pieces):
        tally.add(truth[rows], predicted[rows])
    said, scores = target.decide(predicted), np.squeeze(predicted)
    options = {"average": "binary" if kind == "binary" else "macro", "zero_division": 0}
    expected = [
        metrics.accuracy_score(truth, said),
        metrics.f1_score(truth, said, average="macro", zero_division=0),
        metrics.roc_auc_score(truth, scores, multi_class="ovr"),
        metrics.average_precision_score(truth, scores),
        metrics.precision_score(truth, said, **options),
        metrics.recall_score(truth, said, **options),
    ]
    assert list(tally.result().values()) == pytest.approx(expected)


def test_a_moved_run_predicts_the_same_in_a_new_process(trained, copy):
    people()[["city", "noise", "id", "age"]].assign(extra=1).to_csv("new.csv", index=False, sep=";", decimal=",")
    out, err = finished(spawn("predict", copy, "--data", "new.csv"))
    pd.testing.assert_frame_equal(frame_of(out), trained.predict(people()), check_dtype=False, rtol=1e-6)
    assert not err


def test_keras_and_onnx_and_the_saved_model_agree(trained, copy):
    fast = trained.predict(people())
    shutil.rmtree(copy / "cache")
    pd.testing.assert_frame_equal(dlcli.load(copy).predict(people()), fast, rtol=1e-4, atol=1e-6)
    plain = keras.saving.load_model(copy / "model.keras").predict(trained.encode(people()), verbose=0)
    np.testing.assert_allclose(plain["Spend"][:, 0], fast[SPEND], 1e-5)


def test_every_kind_of_python_input(trained):
    frame = people()[5:6]
    for data in (
        frame.to_dict("records"),
        frame.to_dict("records")[0],
        frame.to_dict("list"),
        frame.iloc[0],
        frame.rename(columns=str.upper),
        frame.astype({"noise": pd.SparseDtype(float)}),
        frame.convert_dtypes(),
        frame.astype({"city": "category"}),
    ):
        expected = trained.predict(people())[5:6].set_axis([5 if hasattr(data, "iloc") else 0])
        pd.testing.assert_frame_equal(trained.predict(data), expected, rtol=1e-5)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl", "npz"])
def test_output_formats(trained, cli, suffix):
    cli("predict", trained.path, "--data", trained.data, "-o", f"out.{suffix}")
    read = {
        "csv": lambda p: pd.read_csv(p, dtype={"id": str}),
        "parquet": pd.read_parquet,
        "jsonl": lambda p: pd.read_json(p, lines=True, dtype=False),
        "npz": lambda p: pd.DataFrame(dict(np.load(p))),
    }
    pd.testing.assert_frame_equal(
        read[suffix](f"out.{suffix}"), trained.predict(people()), check_dtype=False, rtol=1e-6
    )


def test_columns_layer_and_threshold(trained, cli):
    assert list(frame_of(cli("predict", trained.path, "--columns", "city,bought,bought_actual").out)) == [
        "city",
        "bought",
        "bought_actual",
    ]
    assert set(frame_of(cli("predict", trained.path, "--threshold", 0).out).bought) == {"yes"}
    assert list(trained.predict(people(), layer="hidden")) == ["id", *(f"hidden_{index}" for index in range(16))]
    assert "Did you mean 'hidden'" in cli("predict", trained.path, "--layer", "hiden", status=2).err


def test_best_f1_is_chosen_on_validation_and_whole_labels_stay_whole(table, cli):
    table.assign(bought=(table.bought == "yes").astype(float)).to_csv("people.csv", index=False)
    run = dlcli.train(config(data={"columns": {"bought": {"threshold": "best_f1"}}, "id": None}))
    said = run.predict(split="validation")
    truth = table.bought[said.row] == "yes"
    best = max(metrics.f1_score(truth, said.bought_prob_1 >= cutoff) for cutoff in said.bought_prob_1)
    assert metrics.f1_score(truth, said.bought) == best
    assert {line.split(",")[1] for line in cli("predict").out.splitlines()[1:]} <= {"0", "1"}


def test_formulas_stay_text(trained, cli):
    ids = ["=1+1", "@x", "-2", "+", "-a", " =b,c"]
    people()[:6].assign(id=ids).to_parquet("new.parquet")
    assert frame_of(cli("predict", trained.path, "--data", "new.parquet").out).id.tolist() == [
        "'=1+1",
        "'@x",
        "-2",
        "+",
        "'-a",
        "'=b,c",
    ]
    assert frame_of(cli("predict", trained.path, "--data", "new.parquet", "--exact").out).id.tolist()[:5] == ids[:5]


def test_a_failure_halfway_leaves_the_earlier_output(trained, cli):
    frame = people(70_000).astype({"age": object})
    frame.loc[69_000, "age"] = "old"
    frame.to_csv("new.csv", index=False)
    write("out.csv", "earlier")
    assert (
        "new.csv, line 69002 (row 69000), column 'age': expected a number, found 'old'"
        in cli("predict", trained.path, "--data", "new.csv", "-o", "out.csv", status=2).err
    )
    assert Path("out.csv").read_text() == "earlier" and {path.name for path in Path().iterdir()} == {
        "new.csv",
        "out.csv",
    }
    assert "would destroy it" in cli("predict", trained.path, "--data", "new.csv", "-o", "new.csv", status=2).err


def test_piping_into_head_ends_quietly(trained):
    people(50_000).to_csv("new.csv", index=False)
    process = spawn("predict", trained.path, "--data", "new.csv")
    assert process.stdout.readline().startswith("id,")
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 0)


def test_a_headerless_file_may_leave_the_target_out(table, bare):
    table[["bought", "age", "city"]].to_csv("bare.csv", index=False, header=False)
    table[["age", "city"]].to_csv("new.csv", index=False, header=False)
    run = dlcli.train(
        {"data": {"path": "bare.csv", "target": "column_1"}, "model": {"layers": ["Head"]}, "training": {"epochs": 1}}
    )
    pd.testing.assert_frame_equal(run.predict("new.csv"), run.predict("bare.csv"))


def test_large_close_values_keep_their_precision_and_odd_names_export(cli):
    x = np.linspace(-1, 1, 200).round(3)
    pd.DataFrame({"class": x, "row": 1.7e9 + 10 * x + 0.5}).to_csv("d.csv", index=False)
    run = dlcli.train(
        {
            "data": {"path": "d.csv", "target": "row"},
            "model": {"layers": ["Head"]},
            "optimizer": {"learning_rate": 0.1},
            "training": {"epochs": 30},
        }
    )
    said = run.predict(write("new.csv", 'class\n1\n""\n-1\n'))
    assert said.row_number.tolist() == [0, 1, 2] and (said.row[[0, 2]] - 1.7e9).tolist() == pytest.approx(
        [10.5, -9.5], abs=0.1
    )
    assert run.directory.record()["onnx"]["used"] and run.export("savedmodel", "out")["checked_rows"]


def test_finding_runs_and_refusing_changed_data(table, cli, bare):
    assert "no run" in cli("predict", status=2).err
    for name in ("a", "b", "a"):
        cli("train", write(f"{name}.yaml", config(training={"epochs": 1})))
    runs = sorted(Path("runs").iterdir(), key=lambda path: json.loads((path / "run.json").read_text())["created"])
    for name, run in ((None, 2), ("b", 1), ("b.yaml", 1), ("a", 2)):
        assert f"Using the run {runs[run]}\n" in cli("evaluate", *filter(None, [name])).err
    assert "never overwrites" in cli("train", "a.yaml", "--run-dir", runs[0], status=2).err
    table[::-1].to_csv("people.csv", index=False)
    assert "has changed" in cli("evaluate", status=2).err + cli("resume", "--epochs", 2, status=2).err


@pytest.mark.parametrize("name", ["run.json", "config.yaml", "encoders.json", "weights.safetensors", "splits.npz"])
def test_a_damaged_run_gets_a_clear_error(copy, cli, name):
    (copy / name).write_bytes((copy / name).read_bytes()[:40] + b"[")
    assert f"is damaged: {name}" in cli("predict", copy, status=2).err


def test_a_run_from_someone_else_reaches_nothing_outside_it(trained, copy, cli):
    original = (copy / "config.yaml").read_text()
    for change, words in (
        (("type: Dense", "type: 'os:getcwd'"), "--trust-code"),
        (("type: Dense", "type: TFSMLayer"), "--trust-code"),
        (("model:", "model:\n  blocks: {Dense: {params: {preset: 'os:getcwd'}, layers: [$preset]}}"), "--trust-code"),
        (("seed: 42", "extends: ../x.yaml"), "may not extend"),
    ):
        (copy / "config.yaml").write_text(original.replace(*change))
        assert words in cli("predict", copy, status=2).err
    (copy / "config.yaml").write_text(original)
    (copy / "cache/model.onnx").write_bytes(b"not the checked model")
    assert len(frame_of(cli("predict", copy).out)) == 60
    (copy / "encoders.json").unlink()
    (copy / "encoders.json").symlink_to(trained.path / "encoders.json")
    assert "outside the run" in cli("predict", copy, status=2).err
    (copy / "run.json").write_text('{"format": 2}')
    assert "Upgrade dlcli" in cli("predict", copy, status=2).err


@pytest.mark.parametrize("fast", [True, False])
def test_a_run_of_format_1_still_predicts(fast):
    shutil.copytree(ROOT / "tests/format_1/mixed", "old")
    if not fast:
        shutil.rmtree("old/run/cache")
    expected = pd.read_csv("old/expected.csv")
    pd.testing.assert_frame_equal(
        dlcli.load("old/run").predict("old/rows.csv"), expected, check_dtype=False, rtol=1e-4, atol=1e-6
    )
    assert dlcli.load("old/run").evaluate()["mood"]["rows"] == 12
    assert fast or len(dlcli.resume("old/run", epochs=3).history) == 3
