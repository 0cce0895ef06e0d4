import inspect
import json
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
import yaml
from samples import DENSE, config, weights, write

import dlcli
from dlcli import InputError, api
from dlcli.config.load import load_config
from dlcli.model import catalog
from dlcli.model.factory import KerasFactory

pytestmark = pytest.mark.usefixtures("bare")


def out(units, activation=None):
    return [DENSE, {"type": "Dense", "name": "out", "units": units, "activation": activation}]


def train(data, model, epochs=6, rate=0.02):
    return dlcli.train(
        {
            "data": data,
            "model": yaml.safe_load(model),
            "optimizer": {"learning_rate": rate},
            "training": {"epochs": epochs},
        }
    )


def accuracy(run):
    return next(iter(run.metrics["test"].values()))["accuracy"]


@pytest.mark.parametrize("kind", catalog.KINDS)
def test_every_public_keras_object_resolves_by_name(kind):
    objects, (module, base) = KerasFactory(load_config({})), catalog.KINDS[kind]
    public = {
        name: value
        for name, value in vars(module).items()
        if name[0] != "_" and name not in ("get", "serialize", "deserialize")
    }
    classes = {
        name: value
        for name, value in public.items()
        if inspect.isclass(value) and issubclass(value, base) and value is not base
    }
    assert classes or kind == "activation"
    for name, value in classes.items():
        assert objects.find(kind, name, ()) is objects.find(kind, name.upper(), ()) is value
        assert not catalog.parameters(value)[1]
    for name in (
        name for name, value in public.items() if inspect.isfunction(value) and kind in ("loss", "metric", "activation")
    ):
        assert callable(objects.find(kind, name, ()))


def test_arguments_reach_keras():
    stated = {"model": {"inputs": {"x": [4]}, "layers": ["Flatten"]}}
    objects = KerasFactory(load_config(stated))
    arguments = {
        "units": 2,
        "activation": "ReLU",
        "kernel_initializer": "HE_NORMAL",
        "kernel_regularizer": {"type": "l2", "l2": 1},
        "bias_constraint": "nonneg",
    }
    layer = objects.make("layer", "dense", arguments, ())
    assert (layer.activation, type(layer.kernel_initializer), layer.kernel_regularizer.l2) == (
        keras.activations.relu,
        keras.initializers.HeNormal,
        1,
    )
    assert float(objects.make("optimizer", "sgd", {"learning_rate": 1}, ()).learning_rate) == 1


def test_all_mistakes_in_keras_objects_come_at_once(cli):
    text = """\
data: {path: nowhere.csv, target: y}
model:
  layers:
    - {type: Dens, units: 3}
    - {type: Dense, unit: 3}
    - {type: Dense, units: 3, use_bias: "false", activation: rleu}
    - {type: Dropout, rate: 7}
    - Dense
optimizer: adma
metrics: [acuracy]
"""
    message = cli("check", write("c.yaml", text), status=2).err
    for words in (
        "c.yaml:4: model.layers.0.type: there is no layer called 'Dens'. Did you mean 'Dense'",
        "c.yaml:5",
        "Did you mean 'units'",
        "use_bias",
        "Did you mean 'relu'",
        "c.yaml:7",
        "needs the argument 'units'",
        "Did you mean 'Adam'",
        "c.yaml:10",
    ):
        assert words in message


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


def test_less_usual_keras_objects_train_and_open_in_plain_keras():
    model = """
        layers:
          - {type: RandomCrop, height: 6, width: 6}
          - Flatten
          - {type: Dense, name: a, units: 3, activation: {type: gelu, approximate: true}}
          - {type: ops.einsum, subscripts: "bi,bj->bij", from: [a, a]}
          - Head
        """
    run = train(
        {"path": "builtin:digits"}, model, 1, {"type": "PiecewiseConstantDecay", "boundaries": [2], "values": [1, 0.1]}
    )
    pixels = {"x": np.full((2, 8, 8, 1), 99, np.uint8)}
    np.testing.assert_allclose(keras.saving.load_model(run.path / "model.keras")(pixels), run.model(pixels), atol=1e-6)


def test_a_target_may_be_called_type(table):
    table.rename(columns={"tier": "type"}).to_csv("people.csv", index=False)
    stated = config(["bought", "type"], None, {"drop": []}, loss={"type": "categorical_crossentropy"})
    assert set(dlcli.train(dlcli.train(stated).path / "config.yaml").metrics["test"]) == {"bought", "type"}


def test_a_plain_list_is_sequential_and_wiring_is_functional():
    def summary(text):
        found = api.summary({"model": {"inputs": {"x": [3]}, "layers": yaml.safe_load(text)}})
        return found["kind"], found["parameters"]

    assert summary("[{type: Dense, units: 3, repeat: 3}]") == ("Sequential", 36)
    assert summary("[{type: Dense, name: a, units: 3}, {reuse: a, repeat: 2}]") == ("Functional", 12)
    assert summary(
        "[{type: RepeatVector, n: 2}, {type: GRU, name: g, units: 1, return_state: true}, {type: Dense, from: 'g[1]',"
        " units: 1}]"
    ) == ("Functional", 20)


def test_a_small_resnet_with_augmentation_in_the_right_range():
    run = train(
        {"path": "builtin:digits"},
        """
        blocks:
          residual:
            params: {filters: 8}
            layers:
              - {type: Conv2D, filters: $filters, kernel_size: 3, padding: same}
              - {type: BatchNormalization, name: update, momentum: 0.8}
              - {type: Add, from: [input, update]}
              - ReLU
        layers:
          - {type: RandomBrightness, name: light, factor: 0.1}
          - {type: Conv2D, filters: 8, kernel_size: 3}
          - {type: residual, name: trunk, repeat: 2}
          - Head
        """,
        epochs=3,
    )
    assert accuracy(run) > 0.9 and tuple(run.network.get_layer("light").value_range) == (0, 1)
    assert {"trunk_1/conv2d/kernel", "trunk/conv2d/kernel", "trunk/update/moving_mean"} < set(weights(run))


def test_a_causal_transformer_cannot_see_ahead():
    x = np.random.default_rng(0).integers(1, 5, (400, 6))
    np.savez("d.npz", x=x, y=np.pad(x[:, :-1], ((0, 0), (1, 0))))
    run = train(
        {"path": "d.npz"},
        """
        blocks:
          transformer:
            layers:
              - {type: MultiHeadAttention, name: heard, num_heads: 2, key_dim: 8, use_causal_mask: true}
              - {type: Add, from: [input, heard]}
              - LayerNormalization
              - {type: Dense, units: 16, activation: gelu}
        layers: [{type: Embedding, input_dim: auto, output_dim: 16}, PositionEmbedding, transformer, Head]
        """,
        epochs=12,
    )
    said = run.model.predict(run.encode({"x": np.array([[1, 2, 3, 4, 1, 2], [1, 2, 3, 1, 4, 4]])}), verbose=0)
    assert (
        accuracy(run) > 0.9
        and np.allclose(said[0, :3], said[1, :3], atol=1e-6)
        and not np.allclose(said[0, 3:], said[1, 3:])
    )
    np.testing.assert_allclose(
        keras.saving.load_model(run.path / "model.keras")({"x": x[:2]}), run.model({"x": x[:2]}), atol=1e-6
    )


def test_a_bidirectional_lstm_ignores_padding(made):
    layers = (
        "layers: [{type: Embedding, output_dim: 8}, PositionEmbedding, {type: Bidirectional, name: both, layer: {type:"
        " LSTM, units: 8}}, Head]"
    )
    run = train({"path": str(made / "reviews.csv"), "target": "mood", "inputs": {"text": ["text"]}}, layers, epochs=3)
    assert accuracy(run) > 0.95 and np.isfinite(run.predict([{"text": ""}]).mood_prob_happy).all()
    before = run.model(run.encode([{"text": "late"}]))
    table = run.network.get_layer("embedding").embeddings
    table.assign(np.vstack([np.full((1, 8), 9), table.numpy()[1:]]))
    np.testing.assert_allclose(run.model(run.encode([{"text": "late"}])), before, atol=1e-6)


def test_a_siamese_pair_shares_weights_and_a_vocabulary():
    rng = np.random.default_rng(0)
    a, b = rng.choice(list("pqrs"), (2, 400))
    pd.DataFrame({"a": np.where(a == "p", "only", a), "b": b, "same": a == b}).query("a != 'only' or not same").to_csv(
        "d.csv", index=False
    )
    run = train(
        {"path": "d.csv", "target": "same"},
        """
        layers:
          - {type: Embedding, name: left, from: a, input_dim: auto, output_dim: 4}
          - {reuse: left, name: right, from: b}
          - {type: Subtract, from: [left, right]}
          - ops.abs
          - Head
        """,
        epochs=10,
        rate=0.05,
    )
    encoded = run.encode([{"a": "s", "b": "s"}])
    assert accuracy(run) == 1 and encoded["a"] == encoded["b"] and len(weights(run)) == 3


def test_a_recommender_with_two_embeddings():
    rng = np.random.default_rng(0)
    user, item, taste = rng.integers(20, size=2000), rng.integers(20, size=2000), rng.normal(size=(2, 20))
    pd.DataFrame({"user_id": user, "item_id": item + 100, "rating": 3 + taste[0, user] * taste[1, item]}).to_csv(
        "d.csv", index=False
    )
    run = train(
        {"path": "d.csv", "target": "rating"},
        """
        layers:
          - {type: Embedding, name: who, from: user_id, input_dim: auto, output_dim: 4}
          - {type: Embedding, name: what, from: item_id, input_dim: auto, output_dim: 4}
          - {type: Dot, from: [who, what], axes: 1}
        """,
    )
    assert (
        run.metrics["test"]["rating"]["r2"] > 0.9
        and np.isfinite(run.predict([{"user_id": 777, "item_id": 100}]).rating).all()
    )


def test_a_block_under_a_wrapper_and_an_adapted_normalization(made):
    model = """
        blocks: {step: {layers: [{type: Dense, units: 4, activation: tanh}]}}
        layers: [{type: Normalization, name: norm}, {type: TimeDistributed, name: each, layer: step}, Head]
        """
    run = train({"path": str(made / "signals.npz"), "columns": {"x": {"scale": "none"}}}, model, epochs=1)
    x = np.load(made / "signals.npz")["x"][np.load(run.path / "splits.npz")["train"]]
    assert weights(run)["norm/variance"] == pytest.approx(x.var(), 1e-4) and "each/dense/kernel" in weights(run)
    assert run.evaluate()["y"]["log_loss"] == pytest.approx(run.metrics["test"]["y"]["log_loss"], 1e-5)


CODE = """
import keras
import tensorflow as tf
from neighbour import FACTOR

class Scale(keras.layers.Layer):
    def __init__(self, by=1.0):
        super().__init__()
        self.by = by
    def build(self, shape):
        self.w = self.add_weight(shape=(shape[-1],), initializer="ones")
    def call(self, x):
        return x * self.w * self.by

def squash(x):
    return tf.nn.sigmoid(x * FACTOR)

def brier(y_true, y_pred):
    return keras.ops.mean((y_true - y_pred) ** 2, axis=-1)
"""


def test_custom_code_travels_with_the_run_and_needs_trust_elsewhere(table, cli, monkeypatch):
    write("mine.py", CODE)
    write("neighbour.py", "FACTOR = 2.0")
    layers = [{"type": "mine.py:Scale", "name": "scale", "by": 2}, {"type": "Dense", "units": 1}, "mine:squash"]
    run = dlcli.train(config(layers=layers, loss="mine.py:brier", metrics=["mine.py:brier"]), run_dir="run")
    expected = run.predict(table)
    assert "bought_prob_yes" in expected and run.history.val_brier.to_numpy() == pytest.approx(
        run.history.val_loss.to_numpy(), 1e-5
    )
    Path("mine.py").unlink()
    Path("neighbour.py").unlink()
    pd.testing.assert_frame_equal(dlcli.load("run").predict(table), expected)
    monkeypatch.setenv("DLCLI_STATE", "another-machine")
    assert "--trust-code" in cli("predict", "run", status=2).err + cli("resume", "run", "--epochs", 3, status=2).err
    assert "brier" in json.loads(cli("evaluate", "run", "--trust-code", "--json").out)["bought"]
