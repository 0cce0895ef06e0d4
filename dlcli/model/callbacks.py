"""The config's Keras callbacks."""

from pathlib import Path
from typing import Any

import keras

from dlcli.config.code import PATH_ARGUMENTS
from dlcli.config.document import Key
from dlcli.config.fields import Arguments
from dlcli.config.schema import KerasObject, Training
from dlcli.errors import listing, require_extra, suggest
from dlcli.global_state import isolated
from dlcli.model import catalog
from dlcli.model.factory import KerasFactory
from dlcli.model.guards import is_from_keras
from dlcli.model.optimizer import has_schedule
from dlcli.rundir.directory import RunDir

# The callbacks whose work dlcli does, each with what to tell the user.
_REPLACED = {
    "BackupAndRestore": "dlcli keeps checkpoints itself; continue a run with `dlcli resume`",
    "SwapEMAWeights": "with use_ema, dlcli already validates and keeps the averaged weights",
    "ProgbarLogger": "dlcli shows progress itself",
}
_RATE_SETTERS = ("ReduceLROnPlateau", "LearningRateScheduler")
_TENSORBOARD_DEFAULTS = {"log_dir": "tensorboard", "write_graph": False}
_BATCH_HOOKS = ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end")
_ALL_HOOKS = [name for name in vars(keras.callbacks.Callback) if name.startswith("on_")]


def make_callbacks(
    factory: KerasFactory,
    folder: Path | None,
    monitors: dict[str, str] | None = None,
    default_monitor: str = "val_loss",
    resuming: bool = False,
) -> list[Any]:
    """Files go under `folder`; with none, the callbacks that write files are left out.

    `monitors` has each figure that can be watched, and whether 'min' or 'max' is better.
    """
    training = factory.config.training
    callbacks = []
    for spec, key in _specs(training):
        maker = factory.find("callback", spec.type, key)
        class_name = maker.__name__
        _refuse_conflicts(training, factory.config.optimizer, class_name, key)
        arguments = _with_defaults(class_name, spec.arguments, resuming)
        if monitors is not None:
            arguments |= _monitor_arguments(training, maker, arguments, monitors, default_monitor, key)
        paths = _prepare_paths(training, arguments, folder, key)
        if class_name == "ModelCheckpoint" and monitors is not None:
            _check_file_pattern(factory, str(arguments.get("filepath")), monitors, key)
        callback = factory.make("callback", spec.type, arguments | paths, key)
        if not isinstance(callback, keras.callbacks.Callback):
            raise training.error(key, f"{spec.type} is no callback: it must derive from keras.callbacks.Callback.")
        if factory.rules.checks_callbacks:
            _refuse_predict_hooks(training, callback, class_name, key)
        _step_schedule_by_epoch(callback)
        if folder or not paths:
            callbacks.append(callback)
    return callbacks


def _specs(training: Training) -> list[tuple[KerasObject, Key]]:
    return [(spec, ("training", "callbacks", index)) for index, spec in enumerate(training.callbacks)]


def _refuse_conflicts(training: Training, optimizer: KerasObject, class_name: str, key: Key) -> None:
    """Refuse a callback whose work dlcli, or the optimizer's schedule, does already."""
    if class_name in _REPLACED:
        raise training.error(key, f"remove {class_name}: {_REPLACED[class_name]}.")
    if class_name in _RATE_SETTERS and has_schedule(optimizer):
        raise training.error(
            key, f"{class_name} sets the learning rate, but so does the optimizer's schedule. Keep one of the two."
        )


def _with_defaults(class_name: str, arguments: Arguments, resuming: bool) -> Arguments:
    if class_name == "TensorBoard":
        require_extra("tensorboard", "The TensorBoard callback", "tensorboard")
        return _TENSORBOARD_DEFAULTS | arguments
    if class_name == "CSVLogger" and resuming:
        return arguments | {"append": True}
    return arguments


def _monitor_arguments(
    training: Training, maker: Any, arguments: Arguments, monitors: dict[str, str], default_monitor: str, key: Key
) -> dict[str, str]:
    """The figure that a callback watches, if it watches one, and which way is better, unless the config says."""
    parameters, _ = catalog.parameters(maker)
    if "monitor" not in parameters:
        return {}
    monitor = arguments.get("monitor", default_monitor)
    if monitor not in monitors:
        raise training.error((*key, "monitor"), f"training reports no '{monitor}'. {suggest(monitor, monitors)}")
    if "mode" not in parameters or arguments.get("mode", "auto") != "auto":
        return {"monitor": monitor}
    if monitors[monitor] == "auto":
        raise training.error(
            key, f"dlcli cannot tell which way '{monitor}' is better. Give the callback a mode: min or max."
        )
    return {"monitor": monitor, "mode": monitors[monitor]}


def _prepare_paths(training: Training, arguments: Arguments, folder: Path | None, key: Key) -> dict[str, str]:
    """The arguments that name files, moved under `folder`. Their own folders are created."""
    root = folder or Path()
    paths = {}
    for name in PATH_ARGUMENTS:
        if name not in arguments:
            continue
        path = root / str(arguments[name])
        if RunDir(root).owns(path):
            raise training.error((*key, name), f"{arguments[name]} is one of the run's own files. Choose another name.")
        is_in_pattern_folder = "{" in str(path.parent)  # such as {epoch}/model.keras, which Keras fills in
        if folder and not is_in_pattern_folder:
            path.parent.mkdir(parents=True, exist_ok=True)
        paths[name] = str(path)
    return paths


def _check_file_pattern(factory: KerasFactory, pattern: str, monitors: dict[str, str], key: Key) -> None:
    """Keras would only fill it in, and fail, after the first epoch."""
    figures = dict.fromkeys(monitors, 0.0)
    advice = f"It reports: {listing(monitors)}."
    with factory.errors_at((*key, "filepath"), "this names a figure that training does not report", advice):
        pattern.format(epoch=1, batch=1, learning_rate=0.0, **figures)


def _refuse_predict_hooks(training: Training, callback: Any, class_name: str, key: Key) -> None:
    """Refuse a callback that has no other hooks, since it would do nothing."""
    hooks = _overridden_hooks(callback)
    if hooks and all("predict" in hook for hook in hooks):
        raise training.error(
            key, f"{class_name} has only {listing(hooks)}, and training calls no predict hook. Use on_test_end instead."
        )


def _step_schedule_by_epoch(callback: Any) -> None:
    """LearningRateScheduler wants a function of the epoch and the rate, where the config may give a Keras schedule."""
    schedule = getattr(callback, "schedule", None)
    if isinstance(schedule, keras.optimizers.schedules.LearningRateSchedule):
        callback.schedule = lambda epoch, rate: float(schedule(epoch))


def _overridden_hooks(callback: Any) -> list[str]:
    """The hooks that a callback's class, or the callback itself, has replaced."""
    hooks = []
    for hook in _ALL_HOOKS:
        function = getattr(getattr(callback, hook), "__func__", None)  # one that is set as an attribute has none
        if function is not getattr(keras.callbacks.Callback, hook):
            hooks.append(hook)
    return hooks


def runs_own_code(callback: Any) -> bool:
    """Whether it calls code that the user wrote."""
    return isinstance(callback, keras.callbacks.LambdaCallback) or not is_from_keras(type(callback))


@isolated()
def watches_batches(factory: KerasFactory) -> bool:
    """Whether some callback must be called between steps."""
    for spec, key in _specs(factory.config.training):
        if _declares_batch_hook(factory.find("callback", spec.type, key), spec.arguments):
            return True
    user_callbacks = filter(runs_own_code, make_callbacks(factory, None))  # these may set their hooks as attributes
    return any(hook in _BATCH_HOOKS for callback in user_callbacks for hook in _overridden_hooks(callback))


def _declares_batch_hook(maker: Any, arguments: Arguments) -> bool:
    """As far as its class and its arguments show."""
    if maker in (keras.callbacks.TensorBoard, keras.callbacks.ModelCheckpoint):  # their hooks are idle unless asked for
        frequency = arguments.get("update_freq", arguments.get("save_freq", "epoch"))
        times_steps = arguments.get("profile_batch") or arguments.get("write_steps_per_second")
        return frequency != "epoch" or bool(times_steps)
    for hook in _BATCH_HOOKS:
        if getattr(maker, hook) is not getattr(keras.callbacks.Callback, hook) or hook in arguments:
            return True
    return False
