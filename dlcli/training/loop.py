"""Epochs: blocks, validation, the best weights, early stopping, callbacks and checkpoints."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np

from dlcli.config.schema import Config
from dlcli.data.table import Array
from dlcli.errors import JobError, Stopped, listing
from dlcli.evaluation.text import figure
from dlcli.events import Advance, log, progress
from dlcli.model.callbacks import runs_own_code
from dlcli.model.factory import REVISION
from dlcli.model.optimizer import inner, learning_rate
from dlcli.training import diagnostics
from dlcli.training.batches import BatchLoader, Block, prefetched
from dlcli.training.health import DivergenceCheck
from dlcli.training.monitor import Monitor
from dlcli.training.settings import FixedSettings
from dlcli.training.signals import deferred_signals
from dlcli.training.state import TrainingState
from dlcli.training.weighting import WeightedMetricState

SOONEST_CHECKPOINT_SECONDS = 2


@dataclass
class Loop:
    """Trains epoch after epoch, from wherever its state has got to."""

    config: Config
    state: TrainingState
    feed: BatchLoader
    monitor: Monitor
    layers: dict[str, Any]
    batch_hooks: bool
    checkpoint: Callable[[], None]
    after_epoch: Callable[[dict[str, float]], None]
    revision: int = REVISION
    signals: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.engine, self.model = self.state.engine, self.state.engine.model
        self.steps = math.ceil(len(self.feed.dataset.splits["train"]) / self.config.training.batch_size)
        self.model.optimizer, self.model.stop_training = self.engine.optimizer, False
        self.own_callbacks = [callback for callback in self.state.callbacks if runs_own_code(callback)]
        self.settings = None
        if self.own_callbacks and self.revision > 1:
            self.settings = FixedSettings(self.model, self.engine.plan.compile != "eager")
        self.hooks = keras.callbacks.CallbackList(
            self.state.callbacks, model=self.model, epochs=self.config.training.epochs, steps=self.steps, verbose=0
        )
        self.hooks.on_train_begin()  # callbacks reset themselves here, so a checkpoint is restored afterwards
        self._require_same_settings()
        self.health = DivergenceCheck(
            self.engine.optimizer, self.feed.dataset.encoding, self.engine.plan.precision == "mixed_float16"
        )

    def run(self) -> None:
        """Train to the end, and leave the weights to keep in the model."""
        position, epochs = self.state.position, self.config.training.epochs
        self._checkpoint_due = time.monotonic() + self._interval(0)
        with (
            deferred_signals() as self.signals,
            progress("Training", epochs * self.steps, position.epoch * self.steps + position.step) as advance,
        ):
            if self.config.training.init_from and position.epoch == position.step == 0:
                self._judge_starting_weights()
            while position.epoch < epochs and not position.stopped_early:
                self.run_epoch(advance)
                self._pause()
            self.health.after_last_epoch()
            self.checkpoint()
        if self.signals:
            raise Stopped("Stopped", self.signals[0])
        self.engine.updater.use_averages()
        self.hooks.on_train_end(position.history[-1])
        if self.monitor.keep == "best":
            self.model.set_weights(self.state.best_weights)
        if not self.kept_epoch:
            log.warning(
                f"No epoch beat the starting weights on {self.monitor.name}, so the run keeps those, as epoch 0. Try a"
                " lower learning rate"
            )

    @property
    def kept_epoch(self) -> int:
        restorers = [callback for callback in self.state.callbacks if getattr(callback, "restore_best_weights", False)]
        position = self.state.position
        if self.monitor.keep == "best":
            return position.best_epoch
        return restorers[-1].best_epoch + 1 if restorers else position.epoch

    @property
    def kept_figures(self) -> dict[str, float]:
        position = self.state.position
        return position.history[self.kept_epoch - 1] if self.kept_epoch else position.epoch_zero

    def _judge_starting_weights(self) -> None:
        """They count as epoch 0, which a trained epoch must beat to be kept."""
        position, splits = self.state.position, self.feed.dataset.splits
        figures = {}
        if "validation" in splits:
            figures = self._figures(self._score(splits["validation"], self.engine.plan.scoring_rows), "val_")
        if not self.monitor.watched <= figures.keys():
            before = self.state.snapshot()
            order = self.feed.order(self.config.seed, 0)
            figures |= self._figures(self._score(order, self.config.training.batch_size, training=True))
            self.state.rewind(before)
        if not all(math.isfinite(figures[name]) for name in self.monitor.watched & figures.keys()):
            return
        position.epoch_zero = figures
        position.best = position.improved = figures[self.monitor.name]
        log.info(f"Epoch 0, the starting weights: {self.monitor.name} {figure(position.best)}")
        weights = self.model.get_weights()
        if self.monitor.keep == "best":
            self.state.best_weights = weights
        for callback in self.state.callbacks:
            is_stopper = isinstance(callback, keras.callbacks.EarlyStopping) and not callback.start_from_epoch
            if is_stopper and callback.monitor in figures:
                callback.best = figures[callback.monitor]
                callback.best_epoch = -1  # Keras numbers the first trained epoch 0
                callback.best_weights = weights if callback.restore_best_weights else None

    def _require_same_settings(self) -> None:
        if not (problem := self.settings and self.settings.find_problem()):
            return
        if self.state.position.epoch or self.state.position.step:
            self.checkpoint()
        culprits = listing(type(callback).__name__ for callback in self.own_callbacks)
        raise self.config.error(("training", "callbacks"), f"a callback ({culprits}) {problem}")

    def run_epoch(self, advance: Advance = lambda steps: None) -> None:
        position, batch_size = self.state.position, self.config.training.batch_size
        self._clock = time.perf_counter()
        if not position.step:
            self.hooks.on_epoch_begin(position.epoch)
        order = self.feed.order(self.config.seed, position.epoch)
        for block in prefetched(self.feed.blocks(order, batch_size, self.engine.plan.block_steps, position.step)):
            self._train(block)
            advance(block.steps)
            if self.model.stop_training:
                break
            if position.step < self.steps:
                self._pause()
        self._end_epoch()

    def _train(self, block: Block) -> None:
        position = self.state.position
        if self.batch_hooks:
            self.hooks.on_train_batch_begin(position.step)
        self._require_same_settings()
        losses, predicted = (
            self.engine.run_batch(block.batch) if block.is_short else self.engine.run_block(block.batch, block.steps)
        )
        self.health.after_block(losses, position.epoch)
        finite = losses[np.isfinite(losses)]
        position.loss_sum += float(finite.sum(dtype=float)) * (block.rows // block.steps)
        position.loss_rows += len(finite) * (block.rows // block.steps)
        self._tally({key: block.truth(key) for key in predicted}, predicted, block.weights)
        position.step += block.steps
        if self.batch_hooks:
            self.hooks.on_train_batch_end(
                position.step - 1, self._figures(position.loss_sum / max(position.loss_rows, 1), ranked=False)
            )

    def _pause(self) -> None:
        """Between blocks: the place to stop, or to checkpoint."""
        signal = max(self.engine.devices.from_all(self.signals[0] if self.signals else 0))
        now = time.monotonic()
        if signal or now >= self._checkpoint_due:
            self.state.position.seconds += time.perf_counter() - self._clock
            self.checkpoint()
            self._checkpoint_due = time.monotonic() + self._interval(time.monotonic() - now)
            self._clock = time.perf_counter()
        if signal:
            raise Stopped("Stopped", signal)

    def _interval(self, cost: float) -> float:
        """Cheap checkpoints come sooner, at 1% of the time. Slow ones come up to half as often, to stay under 3%."""
        longest = self.config.training.checkpoint_seconds
        return min(max(SOONEST_CHECKPOINT_SECONDS, 100 * cost), max(longest, 35 * cost), 2 * longest)

    def _tally(self, truth: dict[str, Array], predicted: dict[str, Array], weights: Array | None) -> None:
        for tally in self.state.tallies:
            key = tally.target.key
            tally.add(truth[key], predicted[key], weights if isinstance(tally, WeightedMetricState) else None)

    def _score(self, rows: Array, size: int, training: bool = False, with_hooks: bool = False) -> float:
        """The mean loss of these rows. Their predictions go into the tallies."""
        total = 0.0
        for number, start in enumerate(range(0, len(rows), size)):
            if with_hooks:
                self.hooks.on_test_batch_begin(number)
            piece = rows[start : start + size]
            batch = self.feed.batch(piece)
            loss, predicted = self.engine.score(batch, training)
            total += float(loss[0]) * len(piece)
            self._tally(batch["y"], predicted, batch["w"].get("rows"))
            if with_hooks:
                self.hooks.on_test_batch_end(number, self._figures(total / (start + len(piece)), ranked=False))
        return total / len(rows)

    def _figures(self, loss: float, prefix: str = "", ranked: bool = True) -> dict[str, float]:
        figures = {f"{prefix}loss": loss}
        for tally in self.state.tallies:
            figures |= {
                prefix + self.monitor.column(tally.target.name, name): value
                for name, value in tally.result(ranked).items()
            }
            if ranked:
                tally.reset()
        return figures

    def _validate(self) -> dict[str, float]:
        if (rows := self.feed.dataset.splits.get("validation")) is None:
            return {}
        self.hooks.on_test_begin()
        loss = self._score(rows, self.engine.plan.scoring_rows, with_hooks=bool(self.own_callbacks))
        self.health.require_finite("The validation loss", [loss], self.state.position.epoch)
        figures = self._figures(loss, "val_")
        self.hooks.on_test_end({name[4:]: value for name, value in figures.items()})
        return figures

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """With use_ema, the weights that count are the moving averages."""
        if not inner(self.engine.optimizer).use_ema:
            yield
            return
        own = [weight.numpy() for weight in self.engine.weights]
        self.engine.updater.use_averages()
        averages = [weight.numpy() for weight in self.engine.weights] if self.own_callbacks else []
        try:
            yield
        finally:
            for index, weight in enumerate(self.engine.weights):
                set_by_callback = averages and not np.array_equal(weight.numpy(), averages[index])
                if not set_by_callback:
                    weight.assign(own[index])

    def _judge(self, value: float) -> None:
        """Keep the weights if they are the best so far, and stop if patience has run out."""
        position, training = self.state.position, self.config.training
        if math.isnan(value):
            raise JobError(f"{self.monitor.name} cannot be computed on these rows. Set training.monitor=val_loss.")
        epoch, is_best = position.epoch + 1, self.monitor.gain(value, position.best) > 0
        if is_best or epoch == training.epochs:
            weights = self.model.get_weights()
            self.health.require_finite("A weight", weights, position.epoch)
        if is_best:
            position.best, position.best_epoch = value, epoch
            self.state.best_weights = weights if self.monitor.keep == "best" else []
        if stopping := training.early_stopping:
            if self.monitor.gain(value, position.improved) > stopping.min_delta:
                position.improved, position.improved_epoch = value, epoch
            elif epoch - position.improved_epoch >= stopping.patience:
                self.model.stop_training = True

    def _end_epoch(self) -> None:
        position, training = self.state.position, self.config.training
        loss = position.loss_sum / position.loss_rows if position.loss_rows else math.nan
        self.health.require_finite("The loss", [loss], position.epoch)
        figures = self._figures(loss)
        with self.averaged():
            figures |= self._validate() | {"learning_rate": learning_rate(self.engine.optimizer)}
            self._judge(figures[self.monitor.name])
            self.hooks.on_epoch_end(position.epoch, dict(figures))
        position.epoch, position.step, position.loss_sum, position.loss_rows = position.epoch + 1, 0, 0.0, 0
        position.stopped_early = bool(self.model.stop_training)
        if training.diagnostics:
            position.diagnostics += diagnostics.measure(
                self.state, self.feed, self.layers, self.config.seed, training.batch_size
            )
        order = ["loss", "val_loss", *(name for column in figures for name in (column, f"val_{column}"))]
        seconds, position.seconds = position.seconds + time.perf_counter() - self._clock, 0.0
        self._clock = time.perf_counter()
        position.history.append(
            {
                "epoch": position.epoch,
                **{name: figures[name] for name in order if name in figures},
                "seconds": round(seconds, 4),
            }
        )
        self.after_epoch(position.history[-1])
        if position.stopped_early and position.epoch < training.epochs:
            log.info(
                f"Stopped early after epoch {position.epoch}; the best {self.monitor.name} was in epoch"
                f" {position.best_epoch}"
            )
