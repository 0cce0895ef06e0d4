"""The saved Keras model reads images on either usual scale."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import dlcli

pytestmark = pytest.mark.usefixtures("bare")


@pytest.mark.filterwarnings("ignore:The structure of `inputs`")
def test_pixels_on_either_scale_give_the_same_answer_and_others_an_error():
    pixels = np.random.default_rng(0).integers(256, size=(40, 6, 6, 3), dtype=np.uint8)
    pixels[0] %= 2  # nearly black, and no image from 0 to 1
    np.savez("d.npz", x=pixels, y=np.arange(40) % 3)
    run = dlcli.train(
        {"data": {"path": "d.npz"}, "model": {"layers": ["RandomFlip", "Head"]}, "training": {"epochs": 1}}
    )
    expected = run.predictor.forward({"x": pixels})["y"]
    mixed = np.concatenate([pixels[:20], pixels[20:] / 255])
    assert run.predictor.graph.model.input["x"].dtype == "uint8"
    for model in (keras.saving.load_model(run.path / "model.keras"), run.model):
        for given in (pixels, pixels.astype("float32"), mixed, run.encode({"x": pixels})):
            np.testing.assert_allclose(model(given), expected, atol=1e-5)
        np.testing.assert_allclose(model.predict(pixels[1:] / 255, verbose=0), expected[1:], atol=1e-5)
        for wrong in (pixels / 127.5 - 1, pixels * 257.0):
            with pytest.raises(tf.errors.InvalidArgumentError):
                model(wrong)
        with pytest.raises(tf.errors.InvalidArgumentError, match="needs_pixels_from_0_to_255_or_0_to_1"):
            model.predict(pixels / 127.5 - 1, verbose=0)
