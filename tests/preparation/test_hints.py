"""What the config's model, loss and metrics imply about the target."""

import numpy as np
import pytest
from frames import measurements, with_columns
from samples import config, prepared

from dlcli.config.load import load_config
from dlcli.preparation.hints import model_hints


@pytest.mark.parametrize(
    ("values", "stated", "kind"),
    [
        (20, {}, "multiclass"),
        (21, {}, "number"),
        (5, {"loss": "mse"}, "number"),
        (30, {"loss": "categorical_crossentropy"}, "multiclass"),
        (5, {"layers": [{"type": "Dense", "units": 1}]}, "number"),
    ],
)
def test_an_integer_target_is_what_the_config_implies(values, stated, kind):
    assert with_columns(config(**stated), bought=np.arange(301) % values).dataset.encoding.targets[0].kind == kind


@pytest.mark.parametrize(
    ("values", "stated", "kind"),
    [
        (5, {"metrics": ["rmse"]}, "number"),
        (5, {"metrics": ["MeanAbsoluteError"]}, "number"),
        (5, {"training": {"monitor": "val_r2"}}, "number"),
        (5, {"tune": {"metric": "val_mae", "space": {"seed": [1]}}}, "number"),
        (30, {"metrics": ["accuracy"]}, "multiclass"),
        (30, {"training": {"class_weight": "balanced"}}, "multiclass"),
        (300, {"metrics": ["accuracy"]}, "number"),
        (2, {"metrics": ["mse"]}, "binary"),
    ],
)
def test_metrics_and_class_weights_imply_the_targets_kind(values, stated, kind):
    measurements().assign(y=np.arange(400) % values).to_csv("d.csv", index=False)
    plain = {"data": {"path": "d.csv", "target": "y"}}
    assert prepared(plain | stated).dataset.encoding.targets[0].kind == kind
    assert model_hints(load_config(plain | stated), [""]) != model_hints(load_config(plain), [""])
