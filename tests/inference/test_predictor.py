"""A run predicts the same wherever it lies, and whatever computes it."""

import shutil

import keras
import numpy as np
import pandas as pd
from samples import SPEND, finished, frame_of, people, spawn

import dlcli
from dlcli.inference.predictor import Predictor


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


def test_a_predictor_takes_a_model_in_memory_or_passes_over_onnx(trained):
    with_onnx = Predictor(trained.directory)
    assert with_onnx.forward is not with_onnx.keras_forward
    without = Predictor(trained.directory, use_onnx=False)
    assert without.forward is without.keras_forward
    assert Predictor(trained.directory, forward=without.forward).forward is without.forward
