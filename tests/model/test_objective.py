"""A model that does not fit its target or its loss is resolved rightly, or refused."""

from pathlib import Path

import pytest
from samples import DENSE, config

import dlcli
from dlcli import InputError

pytestmark = pytest.mark.usefixtures("bare")


def out(units, activation=None):
    return [DENSE, {"type": "Dense", "name": "out", "units": units, "activation": activation}]


@pytest.mark.parametrize(
    ("stated", "words"),
    [
        (config(layers=out(1, "ReLU")), "has the activation relu, but binary_crossentropy needs probabilities"),
        (config(layers=out(1, "softmax")), "softmax over one unit"),
        (config(layers=out(1, "sigmoid"), loss="categorical_crossentropy"), "Use binary_crossentropy"),
        (config(layers=out(1, "sigmoid"), loss={"type": "bce", "from_logits": True}), "Remove one of the two"),
        (config(layers=out(1), loss={"type": "bce", "from_logits": False}), "needs probabilities"),
        (config("tier", out(3, "sigmoid")), "from softmax"),
        (config("tier", out(5, "softmax")), r"has the shape \(5,\), but 'tier' .* needs \(3,\)"),
        (config("tier", loss="binary_crossentropy"), "Use categorical_crossentropy"),
        (config("Spend ($)", out(3)), r"has the shape \(3,\), but .* needs \(1,\)"),
        (config("Spend ($)", out(1, "sigmoid")), "sigmoid gives values from 0 to 1"),
        (config("Spend ($)", loss="binary_crossentropy"), "is for classes"),
        (config("Spend ($)", metrics=["accuracy"]), "does not suit"),
        (config("Spend ($)", training={"class_weight": "balanced"}), "class weights need one class a row"),
        (config(training={"class_weight": {"yess": 2}}), "Did you mean 'yes'"),
        (config(training={"loss_weights": {"bougth": 2}}), "Did you mean 'bought'"),
        (config(training={"monitor": "val_acuracy"}), "Did you mean 'val_accuracy'"),
        (config(training={"callbacks": [{"type": "EarlyStopping", "monitor": "val_los"}]}), "Did you mean 'val_loss'"),
        (config(training={"monitor": "val_loss"}, data={"split": {"validation": 0}}), "no validation split"),
        (
            config(training={"callbacks": ["ReduceLROnPlateau"]}, optimizer={"learning_rate": "cosine"}),
            "Keep one of the two",
        ),
        (config(["bought", "tier"]), "say which"),
        (config(layers=[DENSE, {"type": "Head", "from": "features"}]), "nothing reads 'hidden'"),
        (config(layers=[DENSE, {"type": "Head", "from": "hiden"}]), "Did you mean 'hidden'"),
        (
            config(layers=[DENSE, {"type": "Add", "from": ["features", "hidden"]}, "Head"]),
            r"model.layers.1: Add 'add' cannot take the shape \(6,\) and \(8,\)",
        ),
        (config(layers=[{"type": "Embedding", "input_dim": 9, "output_dim": 2}, "Head"]), "needs ids"),
        (config(layers=[{"type": "Embedding", "from": "city", "input_dim": 3, "output_dim": 2}, "Head"]), "has 4 ids"),
        (config(layers=[{"type": "Dense", "units": 10**10}, "Head"]), "GB of memory"),
        (config(layers=[{"type": "Dense", "units": 3000, "repeat": 9000}, "Head"]), "GB of memory"),
        (config(runtime={"device": "gpu"}), "sees no GPU"),
        (config(training={"class_weight": {"bougth": "balanced"}}), "Did you mean 'bought'"),
        (config(training={"callbacks": [{"type": "CSVLogger", "filename": "config.yaml"}]}), "the run's own files"),
        (
            config(training={"callbacks": [{"type": "ModelCheckpoint", "filepath": "{val_acc}.keras"}]}),
            "does not report",
        ),
        (config(training={"callbacks": [{"type": "LambdaCallback", "on_epoch_end": "print"}]}), "expected a function"),
        ({"data": {"path": "builtin:digits"}, "model": {"layers": ["MixUp", "Head"]}}, "not their labels"),
        (
            {
                "data": {"path": "builtin:digits"},
                "model": {"layers": [{"type": "Rescaling", "scale": 1 / 255}, "Head"]},
            },
            "already arrive as floats",
        ),
        (
            {"data": {"path": "builtin:digits", "target": "x"}, "model": {"layers": ["RandomFlip", "Head"]}},
            "labels would be wrong",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mismatches_are_refused_before_training(table, stated, words):
    with pytest.raises(InputError, match=words):
        dlcli.train(stated)
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("target", "layers", "loss"),
    [
        ("bought", out(1), "binary_crossentropy"),
        ("bought", out(2, "softmax"), "categorical_crossentropy"),
        ("bought", [DENSE, "Head"], "hinge"),
        ("tier", out("auto"), None),
        ("tier", [*out(3), "Softmax"], "categorical_focal_crossentropy"),
        ("Spend ($)", [DENSE, "Head"], "msle"),
        ("Spend ($)", [DENSE, "Head"], "huber"),
    ],
)
def test_mismatches_that_have_one_meaning_are_resolved(table, target, layers, loss):
    metrics = (
        ["rmse", "LogCoshError"]
        if "$" in target
        else ["accuracy", "auc", "f1_score", {"type": "AUC", "name": "keras_auc"}][: 3 if loss == "hinge" else 4]
    )
    run = dlcli.train(
        config(target, layers, loss=loss, metrics=metrics, optimizer={"learning_rate": 0.03}, training={"epochs": 8})
    )
    scores, kept = run.metrics["validation"][target], run.history.iloc[run.summary()["kept_epoch"] - 1]
    if "$" in target:
        assert scores["r2"] > 0.7 and kept.val_rmse == pytest.approx(scores["rmse"], 1e-4) and scores["rmse"] > 1000
    else:
        assert scores["auc"] > 0.85 and (kept.val_accuracy, kept.val_auc, kept.val_f1_score) == pytest.approx(
            (scores["accuracy"], scores["auc"], scores["f1"])
        )
        assert ("log_loss" in scores) == (loss != "hinge") and scores.get("keras_auc", 1) > 0.85
