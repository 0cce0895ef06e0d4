"""An optimizer for each of a task's groups of weights."""

from collections.abc import Mapping
from typing import Any

from dlcli.model.optimizer import learning_rate
from dlcli.training.update import Updater


class Optimizers:
    """They all follow the config's one `optimizer`. The history, and callbacks, see the first."""

    def __init__(self, updaters: Mapping[str, Updater], has_schedule: bool) -> None:
        self.updaters = updaters
        self.has_schedule = has_schedule
        self.first = next(iter(updaters.values())).optimizer

    @property
    def variables(self) -> list[Any]:
        return [variable for updater in self.updaters.values() for variable in updater.variables]

    def use_averages(self) -> None:
        """With use_ema, put the moving averages in the model."""
        for updater in self.updaters.values():
            updater.use_averages()

    def share_learning_rate(self) -> None:
        """Give the others the rate that a callback may have given the first."""
        for updater in self.updaters.values():
            if updater.optimizer is not self.first and not self.has_schedule:
                updater.optimizer.learning_rate = learning_rate(self.first)
