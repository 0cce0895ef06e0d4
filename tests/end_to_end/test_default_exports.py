"""The default model of real data exports to every format. An export checks itself against `predict`."""

import pytest

import dlcli
from dlcli.inference.export import FORMATS

QUICK = {
    "tables/titanic.csv": {"target": "Survived"},
    "tables/penguins.csv": {"target": "species"},
}
SLOW = {
    "tables/adult-train.csv": {"target": "column_15"},
    "tables/telco-churn.csv": {"target": "Churn"},
    "tables/pima.csv": {"target": "column_9"},
    "tables/mammography.csv": {"target": "column_7"},
    "tables/california-housing.csv": {"target": "median_house_value"},
    "tables/winequality-red.csv": {"target": "quality"},
    "tables/bikeshare.csv": {"target": "count"},
    "tables/AirQualityUCI.csv": {"target": "C6H6(GT)"},
    "tables/AirQualityUCI.xlsx": {"target": "C6H6(GT)"},
    "tables/movielens-100k.tsv": {"target": "column_3"},
    "tables/daily-min-temperatures.csv": {"target": "Temp", "split": {"order": "Date"}, "window": {"length": 30}},
    "tables/more/cell-segmentation.csv": {"target": "Class"},
    "tables/more/concrete.csv": {"target": "strength"},
    "tables/more/hitters.csv": {"target": "Salary"},
    "tables/more/musk.csv": {"target": "Class"},
    "tables/more/orange-juice.csv": {"target": "Purchase"},
    "tables/more/phoneme.csv": {"target": "column_6"},
    "tables/more/sacramento.csv": {"target": "price"},
    "tables/more/sonar.csv": {"target": "column_61"},
    "tables/more/soybean.csv": {"target": "Class"},
    "tables/more/vowel.csv": {"target": "Class"},
    "tables/more/winequality-white.csv": {"target": "column_12"},
    "series/m3-quarterly.csv": {
        "target": "value",
        "split": {"order": "date"},
        "window": {"length": 8, "horizon": 2, "series": "series"},
    },
    "text/sms.tsv": {"target": "column_1"},
    "text/banking77-train.csv": {"target": "category"},
    "text/tweets-train.csv": {"target": "offensive"},
    "mnist.npz": {},
    "images/cifar10-part.npz": {},
    "images/grocery": {},
}


def export_everywhere(data):
    run = dlcli.train({"data": data, "training": {"epochs": 1}})
    assert run.directory.record().onnx.used
    for name in FORMATS:
        assert run.export(name, name)["checked_rows"]


@pytest.mark.parametrize("path", [*QUICK, *(pytest.param(path, marks=pytest.mark.stress) for path in SLOW)])
def test_the_default_model_of_real_data_exports(real, path):
    export_everywhere({"path": str(real / path)} | (QUICK | SLOW)[path])
