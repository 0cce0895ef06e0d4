"""`training.class_weight` as a weight for each of a target's classes."""

from typing import Any

import numpy as np

from dlcli.config.schema import Training
from dlcli.data.table import Array
from dlcli.errors import suggest
from dlcli.targets.base import Target

KEY = ("training", "class_weight")


def class_weights(training: Training, target_names: list[str], target: Target) -> Array | None:
    stated = _stated_for(training, target_names, target)
    if stated is None:
        return None
    shares = target.class_shares
    if shares is None:
        raise training.error(
            KEY, f"class weights need one class a row, but '{target.name}' is {target.describe()}. Use data.weight."
        )
    if stated == "balanced":
        return np.where(shares > 0, 1 / np.maximum(shares * np.count_nonzero(shares), 1e-12), 1).astype(np.float32)
    classes = target.class_names
    folded = [name.casefold() for name in classes]
    weights = np.ones(len(classes))
    for name, weight in stated.items():
        if name.casefold() not in folded or not isinstance(weight, float):
            raise training.error(
                (*KEY, name),
                f"expected a class of '{target.name}' and its weight, found '{name}'. {suggest(name, classes)}",
            )
        weights[classes.index(name) if name in classes else folded.index(name.casefold())] = weight
    return weights


def _stated_for(training: Training, target_names: list[str], target: Target) -> Any:
    """'balanced', a map by class, or None. One value for several targets is for those that have classes."""
    stated = training.class_weight
    if isinstance(stated, dict) and training.has_class_weights_by_target:
        for name in sorted(stated.keys() - set(target_names)):
            raise training.error((*KEY, name), f"'{name}' is no target. {suggest(name, target_names)}")
        return stated.get(target.name)
    return stated if len(target_names) == 1 or target.class_names else None
