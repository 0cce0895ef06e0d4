"""Networks of many shapes are wired as their configs say, and learn."""

import keras
import numpy as np
import pandas as pd
import pytest
import yaml
from samples import weights

import dlcli
from dlcli import api

pytestmark = pytest.mark.usefixtures("bare")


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


def test_a_plain_list_is_sequential_and_wiring_is_functional():
    def kind_and_size(text):
        summary = api.summary({"model": {"inputs": {"x": [3]}, "layers": yaml.safe_load(text)}})
        return summary["kind"], summary["parameters"]

    assert kind_and_size("[{type: Dense, units: 3, repeat: 3}]") == ("Sequential", 36)
    assert kind_and_size("[{type: Dense, name: a, units: 3}, {reuse: a, repeat: 2}]") == ("Functional", 12)
    assert kind_and_size(
        "[{type: RepeatVector, n: 2}, {type: GRU, name: g, units: 1, return_state: true}, {type: Dense, from: 'g[1]',"
        " units: 1}]"
    ) == ("Functional", 20)


def test_a_small_resnet_learns_with_augmentation_in_the_right_range():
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
    predictions = run.model.predict(run.encode({"x": np.array([[1, 2, 3, 4, 1, 2], [1, 2, 3, 1, 4, 4]])}), verbose=0)
    assert (
        accuracy(run) > 0.9
        and np.allclose(predictions[0, :3], predictions[1, :3], atol=1e-6)
        and not np.allclose(predictions[0, 3:], predictions[1, 3:])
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


def test_a_recommender_with_two_embeddings_learns_and_takes_a_new_user():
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


def test_a_wrapper_takes_a_block_and_normalization_adapts_to_the_training_rows(made):
    model = """
        blocks: {step: {layers: [{type: Dense, units: 4, activation: tanh}]}}
        layers: [{type: Normalization, name: norm}, {type: TimeDistributed, name: each, layer: step}, Head]
        """
    run = train({"path": str(made / "signals.npz"), "columns": {"x": {"scale": "none"}}}, model, epochs=1)
    x = np.load(made / "signals.npz")["x"][np.load(run.path / "splits.npz")["train"]]
    assert weights(run)["norm/variance"] == pytest.approx(x.var(), 1e-4) and "each/dense/kernel" in weights(run)
    assert run.evaluate()["y"]["log_loss"] == pytest.approx(run.metrics["test"]["y"]["log_loss"], 1e-5)
