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
from dlcli.errors import JobError, Stopped
from dlcli.events import Advance, log, progress
from dlcli.model.optimizer import inner, learning_rate
from dlcli.training import diagnostics
from dlcli.training.feed import Block, Feed, prefetched
from dlcli.training.monitor import Monitor
from dlcli.training.signals import deferred_signals
from dlcli.training.state import State

MAX_SKIPPED_STEPS = 50  # in a row, under float16; finding the loss scale takes about 15


@dataclass
class Loop:
    config: Config
    state: State
    feed: Feed
    monitor: Monitor
    layers: dict[str, Any]
    batch_hooks: bool
    checkpoint: Callable[[], None]
    after_epoch: Callable[[dict[str, float]], None]
    signals: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.engine, self.model = self.state.engine, self.state.engine.model
        self.steps = math.ceil(len(self.feed.dataset.splits["train"]) / self.config.training.batch_size)
        self.model.optimizer, self.model.stop_training = self.engine.optimizer, False
        self.hooks = keras.callbacks.CallbackList(
            self.state.callbacks, model=self.model, epochs=self.config.training.epochs, steps=self.steps, verbose=0
        )
        self.hooks.on_train_begin()  # callbacks reset themselves here, so a checkpoint is restored afterwards
        self._skipped, self._applied = 0, -1

    def run(self) -> None:
        """Train to the end, and leave the weights to keep in the model."""
        position, epochs = self.state.position, self.config.training.epochs
        self._checkpoint_due = time.monotonic() + self.config.training.checkpoint_seconds
        with (
            deferred_signals() as self.signals,
            progress("Training", epochs * self.steps, position.epoch * self.steps + position.step) as advance,
        ):
            while position.epoch < epochs and not position.stopped_early:
                self.run_epoch(advance)
                self._pause()
            self.checkpoint()
        if self.signals:
            raise Stopped("Stopped", self.signals[0])
        self.engine.updater.use_averages()
        self.hooks.on_train_end(position.history[-1])
        if self.monitor.keep == "best":
            self.model.set_weights(self.state.best_weights)

    @property
    def kept_epoch(self) -> int:
        restorers = [callback for callback in self.state.callbacks if getattr(callback, "restore_best_weights", False)]
        position = self.state.position
        return (
            position.best_epoch
            if self.monitor.keep == "best"
            else restorers[-1].best_epoch + 1
            if restorers
            else position.epoch
        )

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
        losses, predicted = (
            self.engine.run_batch(block.batch) if block.is_short else self.engine.run_block(block.batch, block.steps)
        )
        self._check_health(losses)
        finite = losses[np.isfinite(losses)]
        position.loss_sum += float(finite.sum(dtype=float)) * (block.rows // block.steps)
        position.loss_rows += len(finite) * (block.rows // block.steps)
        for tally in self.state.tallies:
            tally.add(block.truth(tally.target.key), predicted[tally.target.key])
        position.step += block.steps
        if self.batch_hooks:
            self.hooks.on_train_batch_end(
                position.step - 1, self._figures(position.loss_sum / max(position.loss_rows, 1), ranked=False)
            )

    def _check_health(self, losses: Any) -> None:
        if self.engine.plan.precision != "mixed_float16":
            if not np.isfinite(losses).all():
                raise self._diverged("The loss", losses[~np.isfinite(losses)][0])
            return
        scale = float(self.engine.optimizer.dynamic_scale.numpy())
        applied = int(inner(self.engine.optimizer).iterations.numpy())
        self._skipped, self._applied = (self._skipped + len(losses) if applied == self._applied else 0), applied
        if scale < 2**-6 or self._skipped > MAX_SKIPPED_STEPS * (
            inner(self.engine.optimizer).gradient_accumulation_steps or 1
        ):
            raise self._overflowed()

    def _overflowed(self) -> JobError:
        return JobError(
            "mixed_float16 keeps skipping updates, because values overflow its limit of 65,504. The usual cause is a large "
            "input or target that is not scaled, or too high a learning rate. Use runtime.precision=mixed_bfloat16 or float32."
        )

    def _diverged(self, what: str, value: float) -> JobError:
        position, encoding = self.state.position, self.feed.dataset.encoding
        raw = [name for name, column in encoding.columns.items() if getattr(column, "scale", None) == "none"]
        raw += [
            target.name for target in encoding.targets if target.spread == [1] and max(target.high, -target.low) > 100
        ]
        rate = learning_rate(self.engine.optimizer)
        causes = [f"the learning rate of {rate:.3g} is too high: try a tenth of it, or optimizer.clipnorm=1"]
        causes.insert(
            0 if raw and rate <= 0.1 else 1,
            f"'{raw[0]}' is not scaled" if raw else "a layer or loss takes the log or root of 0 or less",
        )
        return JobError(
            f"{what} became {'NaN' if math.isnan(value) else 'infinite (on its way to NaN)'} in epoch {position.epoch + 1}. Likely cause: {', or '.join(causes)}."
        )

    def _pause(self) -> None:
        """Between blocks: the place to stop, or to checkpoint."""
        signal = max(self.engine.devices.from_all(self.signals[0] if self.signals else 0))
        now = time.monotonic()
        if signal or now >= self._checkpoint_due:
            self.state.position.seconds += time.perf_counter() - self._clock
            self.checkpoint()
            interval = self.config.training.checkpoint_seconds
            # A slow disk stretches the interval, up to twice, to keep checkpoints under 3% of the time.
            self._checkpoint_due = time.monotonic() + min(max(interval, 35 * (time.monotonic() - now)), 2 * interval)
            self._clock = time.perf_counter()
        if signal:
            raise Stopped("Stopped", signal)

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
        total, size = 0.0, self.engine.plan.scoring_rows
        for start in range(0, len(rows), size):
            batch = self.feed.batch(rows[start : start + size])
            loss, predicted = self.engine.score(batch)
            total += float(loss[0]) * min(size, len(rows) - start)
            for tally in self.state.tallies:
                tally.add(batch["y"][tally.target.key], predicted[tally.target.key])
        if not math.isfinite(total):
            raise (
                self._overflowed()
                if self.engine.plan.precision == "mixed_float16"
                else self._diverged("The validation loss", total)
            )
        figures = self._figures(total / len(rows), "val_")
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
        try:
            yield
        finally:
            for weight, value in zip(self.engine.weights, own, strict=True):
                weight.assign(value)

    def _end_epoch(self) -> None:
        position, training = self.state.position, self.config.training
        if not position.loss_rows or (
            position.epoch + 1 == training.epochs
            and not int(inner(self.engine.optimizer).iterations.numpy())
            and self.engine.plan.precision == "mixed_float16"
        ):
            raise self._overflowed()
        figures = self._figures(position.loss_sum / position.loss_rows)
        with self.averaged():
            figures |= self._validate()
            value = figures[self.monitor.name]
            if math.isnan(value):
                raise JobError(
                    f"{self.monitor.name} cannot be computed on these rows, so it cannot pick the best epoch. Set training.monitor=val_loss."
                )
            if self.monitor.gain(value, position.best) > 0 or position.epoch + 1 == training.epochs:
                weights = self.model.get_weights()
                if not all(np.isfinite(weight).all() for weight in weights):
                    raise self._diverged("A weight", math.nan)
                if self.monitor.gain(value, position.best) > 0:
                    position.best, position.best_epoch = value, position.epoch + 1
                    self.state.best_weights = weights if self.monitor.keep == "best" else []
            figures["learning_rate"] = learning_rate(self.engine.optimizer)
            self.hooks.on_epoch_end(position.epoch, dict(figures))
        position.epoch, position.step, position.loss_sum, position.loss_rows = position.epoch + 1, 0, 0.0, 0
        if stopping := training.early_stopping:
            if self.monitor.gain(value, position.improved) > stopping.min_delta:
                position.improved, position.improved_epoch = value, position.epoch
            elif position.epoch - position.improved_epoch >= stopping.patience:
                self.model.stop_training = True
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
                f"Stopped early after epoch {position.epoch}; the best {self.monitor.name} was in epoch {position.best_epoch}"
            )
