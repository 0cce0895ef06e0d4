"""Which way a metric is better comes from the metric, never from its name."""

import numpy as np
import pytest
from samples import config, loaded_modules, target_of, write

import dlcli
from dlcli import InputError
from dlcli.config.load import load_config
from dlcli.config.merge import fold
from dlcli.evaluation.metric_choice import stated_metrics
from dlcli.metrics.direction import mode_of
from dlcli.model import catalog
from dlcli.model.factory import KerasFactory
from dlcli.model.metrics import keras_metrics, metric_mode
from dlcli.tasks.supervised import Supervised
from dlcli.training.monitor import make_monitor

NUMBERS = target_of("array", shape=[3], prior=[1, 2, 3])
BINARY = target_of("binary", shape=[1], classes=["a", "b"], prior=[0.5], output="probabilities")
CLASSES = target_of("multiclass", shape=[3], classes=list("abc"), prior=[1 / 3] * 3, output="probabilities")
ARGUMENTS = {
    "precision": 0.6,
    "recall": 0.6,
    "sensitivity": 0.6,
    "specificity": 0.6,
    "k": 1,
    "target_class_ids": [0, 1],
}
NO_SCORES = ("sum", "mean", "meanmetricwrapper")
CODE = """
import keras

def error(y, p):
    return -abs(y - p)

def declared_loss(y, p):
    return -abs(y - p)
declared_loss._direction = "up"

class Score(keras.metrics.MeanAbsoluteError):
    pass

class Gain(keras.metrics.FalseNegatives):
    pass

class Merit(keras.losses.Loss):
    def call(self, y, p):
        return abs(y - p)
"""


def good_and_bad(target):
    """Labels, predictions that are close to them, and those predictions for other rows."""
    rng = np.random.default_rng(0)
    if target is NUMBERS:
        truth = rng.uniform(0.1, 1, (60, 3))
        good = truth * rng.uniform(0.98, 1.02, truth.shape)
    else:
        truth = rng.integers(len(target.classes), size=60)
        good = 0.9 * np.eye(len(target.classes))[truth] + 0.1 / len(target.classes)
        good = good[:, 1:] if target is BINARY else good
    return truth, good, rng.permutation(good)


def words_of(target):
    """Every name of the target's own formulas."""
    return {fold(word) for name, formula in target.State.formulas.items() for word in (name, *formula.aliases)}


def case(kind):
    named = catalog.parameters(catalog.entries("metric")[kind][1])[0] if kind in catalog.entries("metric") else {}
    spec = {"type": kind, "name": "misleading"} | {name: ARGUMENTS[name] for name in named if name in ARGUMENTS}
    spec |= {"dtype": "float32"} if "dtype" in named else {}  # with an argument, Keras computes it
    objects = KerasFactory(load_config({"metrics": [spec]}))
    by_class = any(word in kind for word in ("categorical", "cce", "kl", "onehot")) or kind in ("iou", "meaniou")
    is_number = kind in words_of(NUMBERS) or "correlation" in kind or "cosine" in kind
    target = CLASSES if by_class else BINARY
    target = NUMBERS if is_number else target
    return objects, target, stated_metrics(objects.config, target)[0]


def score(objects, target, metric, *arrays):
    tally = target.State(target, [metric], keras_metrics(objects, target, [metric]))
    tally.add(*arrays)
    return tally.result()[metric.name]


EVERY_METRIC = sorted({*catalog.entries("metric"), *words_of(CLASSES), *words_of(NUMBERS)} - set(NO_SCORES))


@pytest.mark.parametrize("kind", EVERY_METRIC)
def test_good_predictions_score_better_and_a_weight_counts_as_copies(kind):
    objects, target, metric = case(kind)
    truth, good, bad = good_and_bad(target)
    gain = score(objects, target, metric, truth, good) - score(objects, target, metric, truth, bad)
    assert gain and metric_mode(objects, target, metric) == mode_of(kind) == ("max" if gain > 0 else "min")
    copies = np.arange(60) % 4
    repeated = score(objects, target, metric, truth.repeat(copies, 0), bad.repeat(copies, 0))
    assert score(objects, target, metric, truth, bad, copies.astype(float)) == pytest.approx(repeated, 1e-4, 1e-5)


@pytest.mark.parametrize(
    ("metric", "mode"),
    [
        ("mine.py:error", "auto"),
        ("mine.py:declared_loss", "max"),
        ("mine.py:Score", "min"),
        ("mine.py:Gain", "min"),
        ("mine.py:Merit", "min"),
        ("keras.losses:cosine_similarity", "min"),
        ("Mean", "auto"),
    ],
)
def test_own_metrics_declare_or_inherit_a_direction(metric, mode):
    write("mine.py", CODE)
    objects = KerasFactory(load_config({"metrics": [{"type": metric, "name": "it"}]}))
    assert make_monitor(objects, Supervised(), [BINARY], True).modes["val_it"] == mode


def test_an_unknown_direction_needs_a_mode_whatever_the_name():
    write("mine.py", CODE)
    stated = {"metrics": ["mine.py:error"], "training": {"monitor": "val_error"}}
    with pytest.raises(InputError, match="which way 'val_error' is better"):
        make_monitor(KerasFactory(load_config(stated)), Supervised(), [BINARY], True)
    modes = make_monitor(KerasFactory(load_config(stated, ["training.mode=max"])), Supervised(), [BINARY], True).modes
    assert modes["val_error"] == modes["error"] == "max"


def test_the_best_epoch_and_the_best_run_have_the_lowest_huber(table, bare):
    write("mine.py", CODE)
    metrics = ["huber", {"type": "r2", "name": "fit_error"}, "mine.py:error", "mine.py:declared_loss"]
    stated = config("Spend ($)", metrics=metrics, optimizer={"learning_rate": 0.01})
    better = dlcli.train(stated, ["training.monitor=val_huber", "training.epochs=4"], "better")
    worse = dlcli.train(stated, ["training.epochs=1"], "worse")
    assert better.summary()["kept_epoch"] == better.history.val_huber.argmin() + 1 > 1

    def first(sort):
        return dlcli.compare(["worse", "better"], sort)[0]["run"]

    assert {first(sort) for sort in ("val_huber", "fit_error", "declared_loss", "error:max")} == {"better"}
    with pytest.raises(InputError, match="error:min or error:max"):
        first("error")
    for run in (better, worse):  # as in a run that records no modes
        run.directory.update(modes={})
    assert {first(sort) for sort in ("huber", "val_huber", "fit_error", "rmse", "val_r2")} == {"better"}
    assert not {"keras", "numpy"} & loaded_modules("compare", "worse", "better", "--sort", "huber")
