"""The classical forecast, on series whose future is known."""

import numpy as np
import pytest

from dlcli.columns.inputs import NUMPY_OPS
from dlcli.tasks.forecast.scaling import scale_windows
from dlcli.tasks.forecast.smoothing import Smoothing

TIMES = np.arange(84)
WAVE = np.sin(2 * np.pi * TIMES / 12)


def smoothed(past, **settings):
    scaled, centre, spread = scale_windows(NUMPY_OPS, np.atleast_2d(past).astype(np.float32), 12)
    result = Smoothing(**settings)(NUMPY_OPS, scaled, -centre / np.where(spread, spread, 1), 12)
    return result.forecast * spread + centre, result.deviation * spread


@pytest.mark.parametrize("missing", [[], [*range(20), 40, 55, 71]])
@pytest.mark.parametrize(
    "series",
    [(100 + TIMES) * (1 + 0.3 * WAVE), TIMES - 50 + 20 * WAVE, np.where(TIMES % 12 == 3, 0, 100.0)],
    ids=["relative season", "absolute season", "closed once a season"],
)
def test_a_trend_and_a_season_are_continued(series, missing):
    past = series[:72].copy()
    past[missing] = np.nan
    forecast, _ = smoothed(past, season=12)
    np.testing.assert_allclose(forecast[0], series[72:], atol=0.04 * np.ptp(series))


def test_noise_gets_its_mean_and_its_deviation():
    forecast, deviation = smoothed(np.random.default_rng(0).normal(50, 2, (300, 72)), season=12)
    assert forecast.std() < 0.6 and forecast.mean() == pytest.approx(50, abs=0.1)
    assert deviation.mean() == pytest.approx(2, rel=0.12)


@pytest.mark.parametrize(("past", "expected"), [([7.0], 7), ([0.0] * 72, 0), ([-3.0] * 72, -3), ([1e30] * 72, 1e30)])
def test_a_window_with_no_change_is_repeated(past, expected):
    forecast, deviation = smoothed(np.r_[[np.nan] * (72 - len(past)), past], season=12)
    np.testing.assert_allclose(forecast, expected, rtol=1e-5)
    assert np.isfinite(deviation).all()
