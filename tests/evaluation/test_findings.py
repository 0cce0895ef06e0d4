"""A finding is true: it passes its own noise, and says what the figures are."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from samples import config, target_of, write

from dlcli.config.load import load_config
from dlcli.evaluation import findings
from dlcli.evaluation.diagnostics import about_diagnostics
from dlcli.evaluation.scorer import Scorer

SEEDS = range(200)
CONFIG = load_config({"data": {"path": "d.csv", "target": "y"}})


def scored(target, truth, predicted):
    scorer = Scorer(CONFIG, [target], lambda *_: {})
    dataset = SimpleNamespace(truth=lambda *_: truth, baselines=lambda *_: {"": target.baseline(len(truth))})
    scorer.add(dataset, np.arange(len(truth)), {"y": predicted})
    return scorer.evaluation()


def binary(seed, rows, signal, share=0.5):
    """A model whose log-odds are `signal` standard deviations apart for the two classes."""
    rng = np.random.default_rng(seed)
    truth = (rng.random(rows) < share).astype(np.int32)
    odds = np.log(share / (1 - share)) + signal * (truth - 0.5) + rng.normal(size=rows)
    target = target_of("binary", shape=[1], classes=["no", "yes"], prior=[share], output="probabilities")
    return scored(target, truth, 1 / (1 + np.exp(-odds[:, None])))


def regression(truth, predicted):
    return scored(target_of("array", shape=[1], prior=[0]), truth[:, None], predicted[:, None])


def said(scorer):
    return " ".join([*findings.good_news(scorer), *findings.about_scores(scorer)])


def about(losses, validation=None, kept_epoch=1):
    history = [{"loss": 1 / epoch, "val_loss": loss} for epoch, loss in enumerate(losses, 1)]
    return " ".join(findings.about_history(history, kept_epoch, validation))


def share_saying(words, texts):
    return np.mean([words in text for text in texts])


@pytest.mark.parametrize("rows", [20, 100, 1000])
def test_a_guess_is_seldom_called_better_and_a_sound_model_is(rows):
    guesses = [said(binary(seed, rows, 0)) for seed in SEEDS]
    assert share_saying(": better than", guesses) < 0.06
    assert share_saying("wrong way round", guesses) < 0.05
    assert share_saying(": better than", (said(binary(seed, rows, 3)) for seed in SEEDS)) > 0.95


def test_a_lead_within_the_noise_is_called_unclear():
    truth = np.random.default_rng(0).normal(size=3000)
    predicted = 0.1 * (truth + np.random.default_rng(1).normal(size=3000))
    assert ": better than the baseline" in said(regression(truth, predicted))
    assert "not clearly better" in said(regression(truth[:8], predicted[:8]))


def test_one_huge_row_does_not_hide_a_good_regression():
    truth = np.append(np.random.default_rng(0).normal(size=50), 1000)
    assert ": better than the baseline" in said(regression(truth, 0.9 * truth))


def test_swapped_labels_are_named():
    finding = said(binary(0, 200, -2.5))
    assert "wrong way round" in finding and "swapped" in finding and "Train longer" not in finding


def test_rows_of_one_class_are_no_fault_of_the_model():
    assert "all have the same label" in said(binary(0, 20, 3, share=1e-4))


def test_a_rare_class_calls_for_a_threshold_unless_it_has_too_few_rows_to_tell():
    finding = said(binary(0, 4000, 1, share=0.005))
    assert "never predicted" in finding and "y.threshold: best_f1" in finding and "weight" not in finding
    few = binary(0, 400, 1, share=0.005)
    (only,) = few.targets
    rare = only.target.class_report(only.score).classes[1]
    assert (rare.rows, rare.predicted) in [(1, 0), (2, 0), (3, 0)]
    assert "never predicted" not in said(few)


@pytest.mark.parametrize(
    ("losses", "words"),
    [([9, 7, 5, 4, 3], "Still improving"), ([9, 3, 4, 5, 6], "Overfitting after epoch 2"), ([9, 3, 3, 3, 3], "")],
)
def test_a_short_curve_is_judged_by_its_shape(losses, words):
    assert about(losses).startswith(words) and bool(about(losses)) == bool(words)


def test_a_small_change_counts_on_many_rows_but_not_on_few():
    rising = [0.4, 0.1, 0.057, 0.061, 0.061, 0.061]
    falling = [0.4, 0.1, 0.065, 0.062, 0.06, 0.058]
    few, many = binary(0, 180, 6), binary(0, 50_000, 6)
    assert about(rising, few) == about(falling, few) == ""
    assert about(rising, many).startswith("Overfitting") and about(falling, many).startswith("Still improving")


def test_a_loss_that_is_as_good_as_zero_needs_no_word():
    assert about([1e-3, 4e-20, 6e-20, 7e-20, 7e-20, 7e-20], binary(0, 50_000, 6)) == ""


def test_a_rise_that_a_few_rows_explain_is_no_overfitting():
    curve = [0.42, 0.27, 0.35, 0.39, 0.43, 0.44, 0.44]
    misses = np.array([1.0] * 2 + [0.2] * 18)
    few, many = (regression(np.zeros(rows), np.resize(misses, rows)) for rows in (20, 400))
    assert about(curve, few) == ""
    assert about(curve, many).startswith("Overfitting after epoch 2")


@pytest.mark.parametrize(("slope", "words"), [(0, ""), (0.02, "Overfitting"), (-0.02, "Still improving")])
def test_a_trend_is_told_from_jitter(slope, words):
    validation = binary(0, 1000, 2)
    trend = 0.6 + 0.5 ** np.arange(1, 21) + slope * np.arange(20)
    texts = [about(trend + np.random.default_rng(seed).normal(0, 0.015, 20), validation) for seed in SEEDS]
    if words:
        assert share_saying(words, texts) > 0.8
    else:
        assert share_saying("Overfitting", texts) + share_saying("Still improving", texts) < 0.06


def test_an_ensemble_is_judged_by_its_average():
    history = [{"loss": 1 / epoch, "val_loss": epoch, "val_log_loss": 0.3} for epoch in range(1, 6)]
    assert not list(findings.about_history(history, 5, monitor="val_log_loss"))


def test_keeping_the_starting_weights_is_said():
    assert about([3], kept_epoch=0).startswith("No epoch improved on the starting weights")


def test_tiny_gradients_everywhere_are_not_called_vanishing():
    rows = [{"layer": name, "gradient_norm": 1e-8, "update_ratio": 0, "dead_units": 0} for name in ("hidden", "head")]
    assert not list(about_diagnostics(rows))


def test_each_figure_says_which_classes_it_is_about(table, cli, bare):
    shown = cli("train", write("c.yaml", config(metrics=["precision", "recall"])), "--run-dir", "run").out
    for text in (
        shown,
        Path("run/summary.txt").read_text("utf-8"),
        cli("summary", "run").out,
        cli("evaluate", "run").out,
    ):
        assert "f1 (macro)" in text and "precision (of 'yes')" in text and "recall (of 'yes')" in text
