"""Which columns, and which parts of a cell, a model relies on: found by changing them and predicting again."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TypedDict

import numpy as np

from dlcli.columns.attributions import Attribution, Effects
from dlcli.columns.inputs import Input, Slot
from dlcli.data.table import Array
from dlcli.events import progress
from dlcli.targets.base import Target

Arrays = Mapping[str, Array]
SHUFFLES = 5
EXPLAINED_CELLS = 6  # of each input


class Importance(TypedDict):
    """How much worse the predictions get when one column is shuffled."""

    column: str
    importance: float
    spread: float


@dataclass(frozen=True)
class Explainer:
    """A model, and the examples on which one of its targets is explained."""

    inputs: list[Input]
    forward: Callable[[Arrays], Arrays]
    arrays: dict[str, Array]
    truth: Array
    target: Target

    def importances(self) -> list[Importance]:
        """The most important column first."""
        slots: dict[str, list[Slot]] = {}
        for item in self.inputs:
            for name, slot in item.slots().items():
                slots.setdefault(name, []).append(slot)
        rng = np.random.default_rng(0)
        unshuffled = self._error()
        importances = []
        with progress("Shuffling columns", len(slots)) as advance:
            for name, own in slots.items():
                rises = [self._shuffled_error(own, rng) - unshuffled for _ in range(SHUFFLES)]
                spread = float(np.std(rises, ddof=1))
                importances.append(Importance(column=name, importance=float(np.mean(rises)), spread=spread))
                advance(1)
        return sorted(importances, key=lambda each: -each["importance"])

    def _error(self) -> float:
        predicted = self.forward(self.arrays)[self.target.key]
        return self.target.overall_error(self.target.row_errors(self.truth, predicted))

    def _shuffled_error(self, slots: list[Slot], rng: np.random.Generator) -> float:
        """The column is shuffled in place and put back, since a wide table would be slow to copy."""
        views = [self.arrays[slot.key][..., slot.place] for slot in slots]
        originals = [view.copy() for view in views]
        order = rng.permutation(len(self.truth))
        for view, original in zip(views, originals, strict=True):
            view[:] = original[order]
        error = self._error()
        for view, original in zip(views, originals, strict=True):
            view[:] = original
        return error

    def attributions(self) -> list[Attribution]:
        """For a few cells of each input whose column type can tell which of their parts matter."""
        rows = np.unique(np.linspace(0, len(self.truth) - 1, EXPLAINED_CELLS).astype(int))
        explained = [
            item.columns[0].explain(self.arrays[item.key][row], partial(self._effects, item, row))
            for item in self.inputs
            if not item.is_packed and not item.steps
            for row in rows
        ]
        return [attribution for attribution in explained if attribution]

    def _effects(self, item: Input, row: int, variants: Array) -> Effects:
        batch = {key: np.repeat(array[row : row + 1], len(variants) + 1, axis=0) for key, array in self.arrays.items()}
        batch[item.key][1:] = variants
        return self.target.effects(self.forward(batch)[self.target.key].astype(float))
