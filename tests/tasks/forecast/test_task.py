"""Forecasts, from training to each way of asking for one."""

import json

import keras
import numpy as np
import pandas as pd
import pytest
from series import LINEAR, forecast, panel, weekly
from sklearn import metrics

import dlcli
from dlcli import InputError
from dlcli.inference.export.verify import load_example

PARTS = ["y", "y_q10", "y_q90"]


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    """The default model, trained on three series, with their rows."""
    frame = panel(weekly())
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("shops"))
        run = dlcli.load(dlcli.train(forecast(frame, epochs=2)).path.absolute())
    return run, frame.assign(day=frame.day.astype(str))


def test_the_scores_are_those_of_the_backtest(shops):
    run, frame = shops
    said = run.predict().merge(frame, on=["shop", "day"], suffixes=("", "_actual"))
    assert (pd.to_datetime(said.day) - pd.to_datetime(said.origin)).dt.days.equals(said.step)
    learnt = frame[frame.day < said.day.min()]
    unit = said.shop.map(learnt.groupby("shop").y.apply(lambda y: y.diff(7).abs().mean()))
    actual = said.y_actual
    error = (said.y - actual).abs()
    losses = [metrics.mean_pinball_loss(actual, said[f"y_q{level}"], alpha=level / 100) for level in (10, 90)]
    expected = {
        "rows": 3 * 26,
        "mase": (error / unit).mean(),
        "smape": (200 * error / (said.y + actual)).mean(),
        "wape": 100 * error.sum() / actual.sum(),
        "rmse": metrics.root_mean_squared_error(actual, said.y),
        "mae": error.mean(),
        "pinball": np.mean(losses),
        "coverage": actual.between(said.y_q10, said.y_q90).mean(),
    }
    scores = dict(run.metrics["test"]["y"])
    baseline = scores.pop("baseline")
    assert scores == pytest.approx(expected, rel=1e-3)
    last_week = said[["shop", "day"]].merge(frame.assign(y=frame.groupby("shop").y.shift(7))).y
    assert baseline["mase"] == pytest.approx(((last_week - actual).abs() / unit).mean())
    assert scores["mase"] < 0.9 * baseline["mase"] and 0.7 < scores["coverage"] < 0.92


def test_the_report_draws_series_and_says_which_model_was_scored(shops):
    run, _ = shops
    page = run.directory.report.read_text()
    assert {"y_series.png", "y_worst_series.png", "y_errors.png"} <= {
        file.name for file in run.directory.plots.iterdir()
    }
    assert "for the last season" in page and "had not trained on them" in page and "worst mistakes" not in page


def test_a_series_forecast_scales_with_it_and_ignores_the_others(shops):
    run, frame = shops
    factors = {"s0": 1e6, "s1": 1, "s2": 1e-9}
    before = run.predict(frame)
    after = run.predict(frame.assign(y=frame.y * frame.shop.map(factors)))
    np.testing.assert_allclose(after[PARTS], before[PARTS].mul(before.shop.map(factors), axis=0), rtol=1e-4)


def test_short_new_and_ended_series_are_all_forecast(shops, caplog):
    run, frame = shops
    rows = pd.concat([frame[:100], frame[279:280], frame[-6:].assign(shop="new"), frame[-2:].assign(shop="x", y=None)])
    said = run.predict(rows)
    assert said[said.step == 1].set_index("shop").day.to_dict() == {
        "s0": "2023-04-12",
        "s1": "2023-05-22",
        "new": "2023-05-22",
    }
    assert (said.y_q10 < said.y).all() and (said.y < said.y_q90).all()
    one_value = said[said.shop == "s1"]
    np.testing.assert_allclose(one_value.y, frame.y[279], rtol=0.1)
    assert (one_value.y_q90 > 1.4 * one_value.y_q10).all()
    assert "1 series have no value yet" in caplog.text


def test_a_forecast_is_never_negative_unless_its_series_has_been(shops):
    run, frame = shops
    rare = frame[:42].assign(y=(np.random.default_rng(0).random(42) < 0.2) * 5)
    assert run.predict(rare)[PARTS].min().min() == 0
    assert run.predict(rare.assign(y=rare.y - 50)).y.max() < -40


def test_scoring_needs_a_history(shops):
    run, frame = shops
    with pytest.raises(InputError, match="needs each series' history"):
        run.evaluate(frame.groupby("shop").tail(3))


@pytest.mark.parametrize("format", ["onnx", "litert", "savedmodel"])
def test_an_export_takes_a_history_of_any_length(shops, format, tmp_path):
    run, frame = shops
    run.export(format, "out")
    rows = pd.concat([frame[:140], frame[-9:]])
    outputs = load_example(tmp_path / "out")([{"y": each.y.tolist()} for _, each in rows.groupby("shop")])
    exported = [np.ravel(outputs[f"y_predicted{suffix}"]) for suffix in ("", "_q10", "_q90")]
    np.testing.assert_allclose(np.transpose(exported), run.predict(rows)[PARTS], rtol=1e-4)


def test_plain_keras_opens_the_model(shops):
    run, frame = shops
    said = keras.saving.load_model(run.directory.model)({"features": frame.y.to_numpy("float32")[None, -42:, None]})
    np.testing.assert_allclose(np.reshape(said, (3, 3)).T, run.predict(frame[-140:])[PARTS], rtol=1e-4)


@pytest.mark.parametrize(
    ("last", "loss"),
    [("Head", "mse"), ({"type": "Dense", "units": 3, "activation": "softplus"}, "mse"), ("Head", "poisson")],
)
def test_own_layers_learn_series_of_every_size(bare, last, loss):
    frame = panel(weekly(count=6))
    stated = forecast(frame, epochs=12, window={"length": 7}, data={"drop": ["shop", "day"]}, loss=loss)
    run = dlcli.train(stated | {"model": {"layers": ["Flatten", last]}, "optimizer": {"learning_rate": 0.01}})
    assert run.metrics["test"]["y"]["mase"] < 1.5


def test_large_close_values_keep_their_digits(bare):
    frame = panel(1e12 + weekly(count=1))
    run = dlcli.train(forecast(frame))
    assert run.metrics["test"]["y"]["mae"] < 0.5
    assert np.abs(run.predict(frame).y.to_numpy() - frame.y.to_numpy()[-7:-4]).max() < 1.5


def test_known_and_static_columns_are_used(bare, caplog):
    rng = np.random.default_rng(0)
    offers = (rng.random((8, 150)) < 0.3) * 1
    effect = np.array([[1.0], [-0.5]] * 4)
    values = 100 * (1 + effect * offers) + rng.normal(size=(8, 150))
    frame = panel(values, offer=offers, kind=np.where(effect > 0, "up", "down"))
    run = dlcli.train(forecast(frame, epochs=8, window={"known": "offer", "length": 16}))
    is_future = frame.day > frame.day.max() - pd.Timedelta(days=3)
    said = run.predict(frame.assign(y=frame.y.mask(is_future)))
    assert np.abs(said.y.to_numpy() - frame.y[is_future].to_numpy()).mean() < 8
    assert "not given" not in caplog.text
    run.predict(frame.assign(y=frame.y.mask(is_future)).drop(298))
    assert "offer is not given for every step ahead of 1 series, such as the series 's1'" in caplog.text
    with pytest.raises(InputError, match="the series 's0' needs 3 more rows"):
        run.predict(frame)


def test_shared_weights_treat_each_target_alike():
    first, second = weekly(count=2)
    run = dlcli.train(
        forecast(panel(first, z=second), data={"target": ["y", "z"], "split": {"order": "day", "validation": 0}})
    )
    assert (
        json.loads(run.directory.encoders.read_text())["task"]["window"]["shared"] and run.directory.record().onnx.used
    )
    said = run.predict(panel(first, z=second))
    swapped = run.predict(panel(second, z=first))
    np.testing.assert_allclose(said[["y", "z"]], swapped[["z", "y"]], rtol=1e-5)
    assert run.predict(panel(first, z=second), layer="first").shape[0] == 1


@pytest.mark.parametrize(
    ("times", "coming"),
    [
        (pd.date_range(end="2010-12-01", periods=120, freq="MS"), ["2011-01-01", "2011-02-01"]),
        (pd.date_range(end="2023-12-31", periods=120).strftime("%Y%m%d"), ["2024-01-01", "2024-01-02"]),
        (pd.bdate_range(end="2024-01-05", periods=122).delete([112, 117]), ["2024-01-08", "2024-01-09"]),
        (pd.period_range(end="2019Q4", periods=120, freq="Q").astype(str), ["2020-01-01", "2020-04-01"]),
        (np.arange(1900, 2020), [2020, 2021]),
        (
            pd.date_range(end="2023-10-30", periods=120, freq="h", tz="Europe/Berlin"),
            ["2023-10-30 01:00:00", "2023-10-30 02:00:00"],
        ),
    ],
)
def test_a_forecast_continues_the_calendar(bare, times, coming):
    frame = pd.DataFrame({"day": times, "step": np.arange(120) % 12})
    stated = forecast(frame, 2, data={"target": "step"}, model=LINEAR, training={"refit": False})
    said = dlcli.train(stated).predict("series.csv")
    assert said.day.tolist() == coming and list(said) == ["day", "step_number", "step"]


def test_folds_are_a_backtest_of_series_named_by_two_columns(bare):
    frame = panel(weekly(count=4)).assign(item=np.repeat(["tea", "jam"] * 2, 140), shop=np.repeat(["a", "b"], 280))
    result = dlcli.cross_validate(
        forecast(frame, window={"series": ["shop", "item"]}, model={"layers": ["Head"]}), folds=2
    )
    said = pd.read_csv(result["predictions"])
    assert list(said) == ["shop", "item", "day", "origin", "step", "y", "y_actual", "fold"]
    assert said.groupby(["shop", "item"]).ngroups == 4 and (said.origin < said.day).all()
    actual = said.merge(frame.assign(day=frame.day.astype(str)), on=["shop", "item", "day"])
    np.testing.assert_allclose(actual.y_actual, actual.y_y)


def test_new_data_is_scored_in_the_same_unit(shops):
    run, frame = shops
    assert run.evaluate(frame)["y"]["baseline"]["mase"] == pytest.approx(1, abs=0.05)


def test_data_of_another_frequency_is_refused(shops):
    run, frame = shops
    for frequency, message in (("MS", "these rows are further apart"), ("h", "lie between those steps")):
        with pytest.raises(InputError, match=f"steps by day, but .*{message}"):
            run.predict(frame[:140].assign(day=pd.date_range("2000", periods=140, freq=frequency)))


def test_each_target_may_start_late_or_end():
    y, late, ended = weekly()
    steps = np.arange(140)
    frame = panel(y, late=np.where(steps < 105, np.nan, late), ended=np.where(steps < 60, ended, np.nan))
    run = dlcli.train(forecast(frame, data={"target": ["y", "late", "ended"]}))
    assert run.predict(frame).late.to_numpy() == pytest.approx(late[-7:-4], rel=0.15)
    assert "ended: it has no value in these windows" in run.directory.report.read_text()
