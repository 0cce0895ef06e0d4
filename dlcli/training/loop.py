"""Epochs: blocks, validation, the best weights, early stopping, callbacks and checkpoints."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import keras
import numpy as np

from dlcli import events
from dlcli.config.schema import Training
from dlcli.data.table import Array
from dlcli.errors import JobError, Stopped, listing
from dlcli.events import Advance, log
from dlcli.metrics.formatting import format_value
from dlcli.model.callbacks import runs_own_code
from dlcli.model.optimizer import learning_rate, unwrap_optimizer
from dlcli.tasks.step import Batch, StepResult
from dlcli.training import diagnostics
from dlcli.training.batches import BatchLoader, Block, prefetched
from dlcli.training.health import DivergenceCheck
from dlcli.training.monitor import Monitor
from dlcli.training.settings import FixedSettings
from dlcli.training.signals import deferred_signals
from dlcli.training.state import TrainingState

SOONEST_CHECKPOINT_SECONDS = 2
Figures = dict[str, float]


@dataclass(frozen=True)
class LoopHooks:
    """How the loop hands its work on."""

    checkpoint: Callable[[], None]
    after_epoch: Callable[[dict[str, float]], None]  # given the epoch's row of the history


class Loop:
    """Trains epoch after epoch, from wherever its state has got to."""

    def __init__(
        self,
        training: Training,
        seed: int,
        state: TrainingState,
        loader: BatchLoader,
        monitor: Monitor,
        hooks: LoopHooks,
        *,
        has_batch_callbacks: bool,
        checks_callbacks: bool,
    ) -> None:
        self.training = training
        self.seed = seed
        self.state = state
        self.loader = loader
        self.monitor = monitor
        self.checkpoint = hooks.checkpoint
        self.after_epoch = hooks.after_epoch
        self.has_batch_callbacks = has_batch_callbacks
        self.engine = state.engine
        self.model = state.engine.model
        self.optimizer = state.engine.optimizers.first
        self.steps = math.ceil(loader.epoch_size / training.batch_size)
        self.signals: list[int] = []
        self.model.optimizer = self.optimizer
        self.model.stop_training = False
        self.own_callbacks = [callback for callback in state.callbacks if runs_own_code(callback)]
        self.settings = None
        if self.own_callbacks and checks_callbacks:
            self.settings = FixedSettings(self.model, self.engine.plan.compile != "eager")
        self.callbacks = keras.callbacks.CallbackList(
            state.callbacks, model=self.model, epochs=training.epochs, steps=self.steps, verbose=0
        )
        self.callbacks.on_train_begin()  # callbacks reset themselves here, so a checkpoint is restored afterwards
        self._require_same_settings()
        is_float16 = self.engine.plan.precision == "mixed_float16"
        self.health = DivergenceCheck(self.optimizer, loader.dataset.encoding, is_float16)

    def run(self) -> None:
        """Train to the end, and leave the weights to keep in the model."""
        progress = self.state.progress
        epochs = self.training.epochs
        self._checkpoint_due = time.monotonic() + self._interval(0)
        with (
            deferred_signals() as self.signals,
            events.progress("Training", epochs * self.steps, progress.epoch * self.steps + progress.step) as advance,
        ):
            if self.training.init_from and progress.epoch == progress.step == 0:
                self._judge_starting_weights()
            while progress.epoch < epochs and not progress.stopped_early:
                self.run_epoch(advance)
                self._pause()
            self.health.after_last_epoch()
            self.checkpoint()
        if self.signals:
            raise Stopped("Stopped", self.signals[0])
        self.engine.optimizers.use_averages()
        self.callbacks.on_train_end(progress.history[-1])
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
        progress = self.state.progress
        if self.monitor.keep == "best":
            return progress.best_epoch
        return restorers[-1].best_epoch + 1 if restorers else progress.epoch

    @property
    def kept_figures(self) -> dict[str, float]:
        progress = self.state.progress
        return progress.history[self.kept_epoch - 1] if self.kept_epoch else progress.epoch_zero

    def _judge_starting_weights(self) -> None:
        """They count as epoch 0, which a trained epoch must beat to be kept."""
        progress = self.state.progress
        splits = self.loader.dataset.splits
        figures = {}
        if "validation" in splits:
            figures = self._figures(self._score(splits["validation"], self.engine.plan.scoring_rows), "val_")
        if not self.monitor.watched <= figures.keys():
            before = self.state.snapshot()
            order = self.loader.order(self.seed, 0)
            figures |= self._figures(self._score(order, self.training.batch_size, training=True))
            self.state.rewind(before)
        if not all(math.isfinite(figures[name]) for name in self.monitor.watched & figures.keys()):
            return
        progress.epoch_zero = figures
        progress.best = progress.improved = figures[self.monitor.name]
        log.info(f"Epoch 0, the starting weights: {self.monitor.name} {format_value(progress.best)}")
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
        if self.state.progress.epoch or self.state.progress.step:
            self.checkpoint()
        culprits = listing(type(callback).__name__ for callback in self.own_callbacks)
        raise self.training.error(("training", "callbacks"), f"a callback ({culprits}) {problem}")

    def run_epoch(self, advance: Advance = lambda steps: None) -> None:
        progress = self.state.progress
        batch_size = self.training.batch_size
        self._clock = time.perf_counter()
        if not progress.step:
            self.callbacks.on_epoch_begin(progress.epoch)
        order = self.loader.order(self.seed, progress.epoch)
        for block in prefetched(self.loader.blocks(order, batch_size, self.engine.plan.block_steps, progress.step)):
            self._train(block)
            advance(block.steps)
            if self.model.stop_training:
                break
            if progress.step < self.steps:
                self._pause()
        self._end_epoch()

    def _train(self, block: Block) -> None:
        progress = self.state.progress
        if self.has_batch_callbacks:
            self.callbacks.on_train_batch_begin(progress.step)
        self._require_same_settings()
        self.engine.optimizers.share_learning_rate()
        result = (
            self.engine.run_batch(block.batch) if block.is_short else self.engine.run_block(block.batch, block.steps)
        )
        self.health.after_block(result.loss, progress.epoch)
        progress.add_steps(result, block.rows // block.steps)
        self._track(block.unpadded(), result)
        if self.has_batch_callbacks:
            figures = self._figures(progress.means(if_empty=0.0), ranked=False)
            self.callbacks.on_train_batch_end(progress.step - 1, figures)

    def _pause(self) -> None:
        """Between blocks: the place to stop, or to checkpoint."""
        signal = max(self.engine.devices.from_all(self.signals[0] if self.signals else 0))
        now = time.monotonic()
        if signal or now >= self._checkpoint_due:
            self.state.progress.seconds += time.perf_counter() - self._clock
            self.checkpoint()
            self._checkpoint_due = time.monotonic() + self._interval(time.monotonic() - now)
            self._clock = time.perf_counter()
        if signal:
            raise Stopped("Stopped", signal)

    def _interval(self, cost: float) -> float:
        """Cheap checkpoints come sooner, at 1% of the time. Slow ones come up to half as often, to stay under 3%."""
        longest = self.training.checkpoint_seconds
        return min(max(SOONEST_CHECKPOINT_SECONDS, 100 * cost), max(longest, 35 * cost), 2 * longest)

    def _track(self, batch: Batch, result: StepResult) -> None:
        for tracked in self.state.metrics:
            tracked.add(batch, result.predictions)

    def _score(self, examples: Array, size: int, training: bool = False, with_callbacks: bool = False) -> Figures:
        """The mean loss and step metrics of these examples. Their predictions go into the tracked metrics."""
        sums: Figures = {}
        for number, start in enumerate(range(0, len(examples), size)):
            if with_callbacks:
                self.callbacks.on_test_batch_begin(number)
            piece = examples[start : start + size]
            batch = self.loader.cut_batch(piece)
            result = self.engine.score(batch, training)
            self._track(batch, result)
            for name, (value,) in {"loss": result.loss, **result.metrics}.items():
                sums[name] = sums.get(name, 0.0) + float(value) * len(piece)
            means = {name: total / (start + len(piece)) for name, total in sums.items()}
            if with_callbacks:
                self.callbacks.on_test_batch_end(number, self._figures(means, ranked=False))
        return means

    def _figures(self, means: Figures, prefix: str = "", ranked: bool = True) -> Figures:
        """Those means, and the tracked metrics. With `ranked`, they are final, and the metrics start again."""
        figures = dict(means)
        for state in (tracked.state for tracked in self.state.metrics):
            figures |= {self.monitor.column(state.target.name, name): v for name, v in state.result(ranked).items()}
            if ranked:
                state.reset()
        return {prefix + name: value for name, value in figures.items()}

    def _validate(self) -> Figures:
        examples = self.loader.dataset.splits.get("validation")
        if examples is None:
            return {}
        self.callbacks.on_test_begin()
        if self.engine.plan.scoring_rows > self.training.batch_size:  # else the loss may depend on the batches
            examples = self.loader.padding.sorted_examples(self.loader.dataset, examples)
        means = self._score(examples, self.engine.plan.scoring_rows, with_callbacks=bool(self.own_callbacks))
        self.health.require_finite("The validation loss", [means["loss"]], self.state.progress.epoch)
        figures = self._figures(means)
        self.callbacks.on_test_end(dict(figures))
        return {f"val_{name}": value for name, value in figures.items()}

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """With use_ema, the weights that count are the moving averages."""
        if not unwrap_optimizer(self.optimizer).use_ema:
            yield
            return
        own = [weight.numpy() for weight in self.engine.weights]
        self.engine.optimizers.use_averages()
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
        progress = self.state.progress
        training = self.training
        if math.isnan(value):
            raise JobError(f"{self.monitor.name} cannot be computed on these rows. Set training.monitor=val_loss.")
        epoch = progress.epoch + 1
        is_best = self.monitor.gain(value, progress.best) > 0
        if is_best or epoch == training.epochs:
            weights = self.model.get_weights()
            self.health.require_finite("A weight", weights, progress.epoch)
        if is_best:
            progress.best = value
            progress.best_epoch = epoch
            self.state.best_weights = weights if self.monitor.keep == "best" else []
        if stopping := training.early_stopping:
            if self.monitor.gain(value, progress.improved) > stopping.min_delta:
                progress.improved = value
                progress.improved_epoch = epoch
            elif epoch - progress.improved_epoch >= stopping.patience:
                self.model.stop_training = True

    def _end_epoch(self) -> None:
        progress = self.state.progress
        means = progress.means(if_empty=math.nan)
        self.health.require_finite("The loss", [means["loss"]], progress.epoch)
        figures = self._figures(means)
        with self.averaged():
            figures |= self._validate() | {"learning_rate": learning_rate(self.optimizer)}
            self._judge(figures[self.monitor.name])
            self.callbacks.on_epoch_end(progress.epoch, dict(figures))
        progress.next_epoch()
        progress.stopped_early = bool(self.model.stop_training)
        if self.training.diagnostics:
            progress.diagnostics += diagnostics.measure(self.state, self.loader, self.seed, self.training.batch_size)
        seconds = progress.seconds + time.perf_counter() - self._clock
        progress.seconds = 0.0
        progress.history.append({"epoch": progress.epoch, **_side_by_side(figures), "seconds": round(seconds, 4)})
        self.after_epoch(progress.history[-1])
        self._clock = time.perf_counter()
        if progress.stopped_early and progress.epoch < self.training.epochs:
            log.info(
                f"Stopped early after epoch {progress.epoch}; the best {self.monitor.name} was in epoch"
                f" {progress.best_epoch}"
            )


def _side_by_side(figures: Figures) -> Figures:
    """Each figure followed by its twin on the validation rows."""
    return {name: figures[name] for column in figures for name in (column, f"val_{column}") if name in figures}
