"""Forecasts a file of series with AutoETS or N-HiTS. It runs in an environment of its own.

Usage: forecast_peers.py MODEL DATA HORIZON SEASON SEED OUTPUT. DATA has `series` and `value`, in the order of time.
"""

import logging
import sys

import pandas as pd

NHITS_HORIZONS = 2  # of history
NHITS_BATCH = 256  # windows: dlcli's own, and a quarter of the default, which takes minutes on a CPU
INTERVAL = [80]


def auto_ets(frame, horizon, season, seed):
    from statsforecast import StatsForecast
    from statsforecast.models import AutoETS

    return StatsForecast([AutoETS(season, alias="y")], freq=1, n_jobs=-1).forecast(horizon, frame, level=INTERVAL)


def nhits(frame, horizon, season, seed):
    from neuralforecast import NeuralForecast
    from neuralforecast.losses.pytorch import MQLoss
    from neuralforecast.models import NHITS

    logging.disable(logging.WARNING)
    quiet = {"enable_progress_bar": False, "logger": False, "enable_checkpointing": False}
    options = {"loss": MQLoss(INTERVAL), "scaler_type": "robust", "start_padding_enabled": True, "random_seed": seed}
    options["windows_batch_size"] = NHITS_BATCH
    forecaster = NeuralForecast([NHITS(horizon, NHITS_HORIZONS * horizon, alias="y", **options, **quiet)], freq=1)
    forecaster.fit(frame)
    return forecaster.predict().rename(columns={"y-median": "y"})


def main(model, path, horizon, season, seed, output):
    rows = pd.read_csv(path)
    frame = pd.DataFrame({"unique_id": rows.series, "ds": rows.groupby("series").cumcount(), "y": rows.value})
    said = {"AutoETS": auto_ets, "NHITS": nhits}[model](frame, int(horizon), int(season), int(seed))
    said["step"] = said.groupby("unique_id").cumcount() + 1
    names = {"unique_id": "series", "y": "value", "y-lo-80": "value_q10", "y-hi-80": "value_q90"}
    said.rename(columns=names).to_csv(output, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
