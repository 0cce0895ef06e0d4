"""The scale of weights cannot spoil a run, and the kept epoch is chosen with them."""

import numpy as np
import pandas as pd
import pytest
from samples import DENSE, assert_same_weights, config, write
from sklearn import metrics

import dlcli
from dlcli import InputError
from dlcli.metrics.curves import area
from dlcli.model.factory import KerasFactory
from dlcli.rundir.migration import RULES_OF_FORMAT_1

pytestmark = pytest.mark.usefixtures("bare")


def weighted(table, weights, **sections):
    table.assign(w=weights).to_csv("people.csv", index=False)
    return config(data={"weight": "w"}, **sections)


def test_the_scale_of_the_weights_does_not_matter(table):
    heads = [{"type": "Head", "from": "hidden", "target": name} for name in ("bought", "tier")]

    def train(scale):
        training = {
            "class_weight": {"bought": {"yes": 3 * scale, "no": scale}},
            "loss_weights": {"bought": 2 * scale, "tier": scale},
        }
        sections = {"target": ["bought", "tier"], "layers": [DENSE, *heads], "optimizer": "sgd", "training": training}
        return dlcli.train(weighted(table, table.tier * scale, **sections))

    tiny = train(1e-60)
    assert_same_weights(tiny, train(1e60), 1e-6)
    assert 0.5 < tiny.history.loss[1] < tiny.history.loss[0] < 3


@pytest.mark.parametrize(
    ("monitor", "by_class"), [("val_log_loss", False), ("val_rmse", False), ("val_log_loss", True), ("val_loss", True)]
)
def test_the_kept_epoch_does_not_undo_the_weights(monitor, by_class):
    """The input is noise, and 1 weighs nine times as much as 0, so the best answer is 0.9."""
    labels = np.arange(400) % 2
    frame = pd.DataFrame({"a": np.random.default_rng(0).normal(size=400), "y": labels, "w": 1 + 8 * labels})
    frame.to_csv("d.csv", index=False)
    data = {"path": "d.csv", "target": "y", "columns": {"y": "number" if monitor == "val_rmse" else "category"}}
    data |= {"drop": ["w"]} if by_class else {"weight": "w"}
    training = {"epochs": 15, "monitor": monitor, "early_stopping": {"patience": 2}}
    training |= {"class_weight": {"1": 9}} if by_class else {}
    layers = [{"type": "Head", "kernel_initializer": "zeros"}]
    optimizer = {"learning_rate": 0.03}
    run = dlcli.train({"data": data, "model": {"layers": layers}, "optimizer": optimizer, "training": training})
    held = frame.iloc[np.load(run.path / "splits.npz")["validation"]]
    predicted = np.ravel(run.model(run.encode(held)))
    assert predicted.mean() == pytest.approx(0.9, abs=0.06)
    name, measure = (
        ("rmse", metrics.root_mean_squared_error) if monitor == "val_rmse" else ("log_loss", metrics.log_loss)
    )
    assert run.metrics["validation"]["y"][name] == pytest.approx(measure(held.y, predicted), 1e-4)
    if monitor != "val_loss":
        assert run.history[monitor].min() == pytest.approx(measure(held.y, predicted, sample_weight=held.w), 1e-4)


def test_keras_iou_counts_weights_below_one(table):
    iou = {"type": "BinaryIoU", "name": "overlap"}
    weights = np.where(table.city == "Lima", 1.0, 0.3)
    run = dlcli.train(weighted(table, weights, metrics=[iou], training={"monitor": "val_overlap"}))
    held = run.predict(split="validation")
    rows = held.id.astype(int).to_numpy()
    expected = metrics.jaccard_score(table.bought[rows], held.bought, average="macro", sample_weight=weights[rows])
    assert run.history.val_overlap.max() == pytest.approx(expected, 1e-4)


def test_a_function_that_scores_a_whole_batch_takes_no_weights(table):
    write("mine.py", "from keras import ops\ndef gap(truth, predicted): return ops.mean(ops.abs(truth - predicted))")
    training = {"monitor": "val_gap", "mode": "min", "class_weight": "balanced"}
    run = dlcli.train(config(metrics=["mine.py:gap"], training=training))
    assert run.history.val_gap.min() == pytest.approx(run.metrics["validation"]["bought"]["gap"], 1e-4)
    with pytest.raises(InputError, match="return a value for each row"):
        dlcli.check(weighted(table, 2, metrics=["mine.py:gap"], training=training))


def test_weighted_areas_match_scikit_learn():
    rng = np.random.default_rng(0)
    positive, scores, weights = rng.random(200) < 0.3, rng.random(200).round(1), rng.integers(4, size=200) / 3
    for formula, measure in (("auc", metrics.roc_auc_score), ("pr_auc", metrics.average_precision_score)):
        expected = measure(positive, scores, sample_weight=weights)
        assert area(formula, positive, scores, weights) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("weight", "training", "words"),
    [
        (0, {}, "data.weight: every train row has the weight 0"),
        (1, {"class_weight": {"yes": 0, "no": 0}}, "class_weight: every train row of 'bought' has the weight 0"),
        (1, {"loss_weights": {"bought": 0}}, "loss_weights: every target has the weight 0"),
    ],
)
def test_weights_that_are_all_zero_are_refused(table, weight, training, words):
    with pytest.raises(InputError, match=words):
        dlcli.check(weighted(table, weight, training=training))


def test_a_run_under_the_first_rules_resumes_with_its_weights_as_they_were(table, monkeypatch):
    stated = weighted(table, 5, optimizer="sgd", training={"class_weight": {"yes": 3}, "monitor": "val_log_loss"})
    with monkeypatch.context() as first_rules:
        first_rules.setattr(KerasFactory.__init__, "__defaults__", (RULES_OF_FORMAT_1,))
        whole = dlcli.train(stated)
        half = dlcli.train(stated, ["training.epochs=1"])
    assert_same_weights(whole, dlcli.resume(half, 2))
    assert half.history.loss.tolist() == whole.history.loss.tolist() and whole.history.loss.min() > 2
