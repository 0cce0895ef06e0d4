"""What would make a run's results misleading is a finding."""

import numpy as np
from frames import measurements, split, with_columns
from samples import config, people


def test_leaks_tiny_classes_and_imbalance_are_findings():
    assert not with_columns().findings
    frame = people()
    assert (
        "copy gives the target bought away" in with_columns(copy=frame.bought.map({"yes": "a", "no": "b"})).findings[0]
    )
    assert (
        "noise, rest give the target"
        in with_columns(
            config("Spend ($)"), noise=frame.noise * 4e4, rest=frame["Spend ($)"] - frame.noise * 4e4
        ).findings[0]
    )
    small = " ".join(with_columns(bought=["rare"] * 2 + ["a", "b"] * 149 + ["a"]).findings)
    assert "too small to be in every split" in small and "strongly imbalanced" in small


def test_imbalance_calls_for_a_threshold():
    (finding,) = split(measurements().assign(y=np.arange(400) % 20 == 0)).findings
    assert "threshold: best_f1" in finding
    assert "class_weight" not in finding
