"""The config's Keras callbacks."""

from pathlib import Path
from typing import Any

import keras

from dlcli.config.code import PATH_ARGUMENTS
from dlcli.errors import listing, require_extra, suggest
from dlcli.global_state import isolated
from dlcli.model import catalog
from dlcli.model.factory import KerasFactory
from dlcli.model.guards import is_from_keras
from dlcli.model.optimizer import has_schedule
from dlcli.rundir.directory import RunDir

_REPLACED = {
    "BackupAndRestore": "dlcli keeps checkpoints itself; continue a run with `dlcli resume`",
    "SwapEMAWeights": "with use_ema, dlcli already validates and keeps the averaged weights",
    "ProgbarLogger": "dlcli shows progress itself",
}
_HOOKS = [f"on{stage}_batch_{edge}" for stage in ("", "_train") for edge in ("begin", "end")]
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
    config, made = factory.config, []
    for index, spec in enumerate(config.training.callbacks):
        key, arguments = ("training", "callbacks", index), spec.arguments
        maker = factory.find("callback", spec.type, key)
        kind, named = maker.__name__, catalog.parameters(maker)[0]
        if kind in _REPLACED:
            raise config.error(key, f"remove {kind}: {_REPLACED[kind]}.")
        if kind in ("ReduceLROnPlateau", "LearningRateScheduler") and has_schedule(factory):
            raise config.error(
                key, f"{kind} sets the learning rate, but so does the optimizer's schedule. Keep one of the two."
            )
        if kind == "TensorBoard":
            require_extra("tensorboard", "The TensorBoard callback", "tensorboard")
            arguments = {"log_dir": "tensorboard", "write_graph": False} | arguments
        if kind == "CSVLogger" and resuming:
            arguments["append"] = True
        if "monitor" in named and monitors is not None:
            monitor = arguments.setdefault("monitor", default_monitor)
            if monitor not in monitors:
                raise config.error((*key, "monitor"), f"training reports no '{monitor}'. {suggest(monitor, monitors)}")
            if "mode" in named and arguments.get("mode", "auto") == "auto":
                arguments["mode"] = monitors[monitor]
                if monitors[monitor] == "auto":
                    raise config.error(
                        key, f"dlcli cannot tell which way '{monitor}' is better. Give the callback a mode: min or max."
                    )
        paths = {name: str((folder or Path()) / str(arguments[name])) for name in PATH_ARGUMENTS if name in arguments}
        for name, path in paths.items():
            if RunDir(folder or Path()).owns(Path(path)):
                raise config.error(
                    (*key, name), f"{arguments[name]} is one of the run's own files. Choose another name."
                )
            if folder and "{" not in str(Path(path).parent):
                Path(path).parent.mkdir(parents=True, exist_ok=True)
        if kind == "ModelCheckpoint" and monitors is not None:
            with factory.errors_at(
                (*key, "filepath"),
                "this names a figure that training does not report",
                f"It reports: {listing(monitors)}.",
            ):
                str(arguments.get("filepath")).format(
                    epoch=1, batch=1, learning_rate=0.0, **dict.fromkeys(monitors, 0.0)
                )
        callback = factory.make("callback", spec.type, arguments | paths, key)
        if not isinstance(callback, keras.callbacks.Callback):
            raise config.error(key, f"{spec.type} is no callback: it must derive from keras.callbacks.Callback.")
        if (
            factory.rules.checks_callbacks
            and (hooks := _own_hooks(callback))
            and all("predict" in hook for hook in hooks)
        ):
            raise config.error(
                key, f"{kind} has only {listing(hooks)}, and training calls no predict hook. Use on_test_end instead."
            )
        if isinstance(schedule := getattr(callback, "schedule", None), keras.optimizers.schedules.LearningRateSchedule):
            callback.schedule = lambda epoch, rate, schedule=schedule: float(schedule(epoch))
        if folder or not paths:
            made.append(callback)
    return made


def _own_hooks(callback: Any) -> list[str]:
    """The hooks that a callback's class, or the callback itself, has replaced."""
    return [
        hook
        for hook in _ALL_HOOKS
        if getattr(getattr(callback, hook), "__func__", None) is not getattr(keras.callbacks.Callback, hook)
    ]


def runs_own_code(callback: Any) -> bool:
    return isinstance(callback, keras.callbacks.LambdaCallback) or not is_from_keras(type(callback))


@isolated()
def watches_batches(factory: KerasFactory) -> bool:
    """Whether some callback must be called between steps."""
    for index, spec in enumerate(factory.config.training.callbacks):
        maker, arguments = factory.find("callback", spec.type, ("training", "callbacks", index)), spec.arguments
        if maker in (keras.callbacks.TensorBoard, keras.callbacks.ModelCheckpoint):
            by_step = arguments.get("update_freq", arguments.get("save_freq", "epoch")) != "epoch"
            if by_step or arguments.get("profile_batch") or arguments.get("write_steps_per_second"):
                return True
        elif any(
            getattr(maker, hook) is not getattr(keras.callbacks.Callback, hook) or hook in arguments for hook in _HOOKS
        ):
            return True
    own = filter(runs_own_code, make_callbacks(factory, None))  # these may set their hooks as attributes
    return any(hook in _HOOKS for callback in own for hook in _own_hooks(callback))
