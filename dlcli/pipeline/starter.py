"""Writes the complete, commented config that `init` gives."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from dlcli.config.column_names import match_column_names
from dlcli.config.document import dump
from dlcli.config.load import overridden
from dlcli.config.schema import Config
from dlcli.events import log
from dlcli.pipeline.data import Description, complete, describe_data
from dlcli.preparation.load import read_table
from dlcli.preparation.series_layout import forecast_settings

_KEY_NOTES = {
    "id": "copied to predictions, never a feature",
    "split": "each is a fraction, 0, or the path of a file",
    "read": "how the file is spelt",
    "refit": "then train again, on the validation rows too",
    "epochs": "the schedule stretches to fit",
    "early_stopping": "epochs without a better validation score",
    "learning_rate": "auto: over all the steps of training",
    "use_ema": "keep a moving average of the weights",
}
_WINDOW_NOTES = {
    "length": "steps of history",
    "horizon": "steps to forecast",
    "series": "the columns that name a series",
    "known": "columns whose future is known; to forecast, add rows with those and an empty target",
    "static": "columns that are constant within a series",
    "season": "in steps",
    "samples": "windows in an epoch",
    "shared": "the layers take one target at a time",
    "smoothing": "the layers correct exponential smoothing",
}
_SERIES_NOTE = "a time series, so the latest rows are held out; order: false splits at random"


def _inline(value: Any) -> str:
    return re.sub(r"\n\s*", " ", dump([value], inline=True).strip())[1:-1]


def _line(indent: int, key: str, value: Any, note: str = "") -> str:
    line = f"{' ' * indent}{_inline(key)}: {_inline(value)}"
    if not note and indent == 2:
        note = _KEY_NOTES.get(key, "")
    return f"{line}  # {' '.join(note.split())}" if note else line


def starter_config(config: Config, path: Path, horizon: int | None = None) -> str:
    """With a `horizon`, it is a forecast."""
    table = read_table(config)
    if horizon is not None:
        config = match_column_names(config, table.names)
        config = overridden(config, forecast_settings(config.require_data(), table, horizon))
    description = describe_data(config, table)
    full = complete(config, description.survey.table, description.defaults).root.plain()
    is_series = bool(description.survey.data.split.order and not config.require_data().split.order)
    if is_series and all(target.encoder and target.encoder.is_quantity for target in description.encoding.targets):
        log.info("This config predicts each row from its other columns. To forecast the series, add --horizon STEPS")
    lines = [
        f"# Train with: dlcli train {path.name}",
        "# Change any key for one run with KEY=VALUE, such as training.epochs=5.",
        _line(0, "name", config.name),
        _line(0, "seed", config.seed),
    ]
    if config.task:
        lines.append(_line(0, "task", config.task))
    lines += ["", "data:", *_data_lines(full["data"], description, path, is_series)]
    lines += [
        "",
        f"model:  # {description.default_model or 'your own layers'}; any Keras layer works here",
        "  layers:",
        *(f"    - {_inline(layer)}" for layer in full["model"]["layers"]),
    ]
    for section in ("optimizer", "loss", "metrics", "training", "runtime"):
        value = full.get(section)
        if isinstance(value, dict):
            lines += ["", f"{section}:", *(_line(2, key, item) for key, item in value.items())]
        elif value:
            lines += ["", _line(0, section, value)]
    return "\n".join(lines) + "\n"


def _data_lines(data: dict[str, Any], description: Description, path: Path, is_series: bool) -> list[str]:
    encoding = description.encoding
    dropped = dict(description.dropped)
    ids = [name for name, why in dropped.items() if why == "an id"]
    if ids and "id" not in data:
        data["id"] = ids[0]
        del dropped[ids[0]]
    paths = [(data, "path"), (data["split"], "validation"), (data["split"], "test")]
    paths += [(data["columns"][name], "folder") for name in encoding.files]
    for holder, key in paths:
        if isinstance(holder.get(key), str):
            holder[key] = _relative(holder[key], path.absolute().parent)
    if len(data["target"]) == 1:
        data["target"] = data["target"][0]
    key_notes = {"split": _SERIES_NOTE} if is_series else {}
    keys = ("path", "target", "id", "weight", "inputs", "split", "read")
    lines = [_line(2, key, data[key], key_notes.get(key, "")) for key in keys if data.get(key)]
    if window := data.get("window"):
        lines += ["  window:", *(_line(4, key, value, _WINDOW_NOTES.get(key, "")) for key, value in window.items())]
        if "known" not in window:
            lines.append("    # For columns whose future is known, run init again with data.window.known=[A,B]")
    if drop := [*data.get("drop", []), *dropped]:
        reasons = [f"{name} is {why}" for name, why in dropped.items()]
        lines.append(_line(2, "drop", drop, "; ".join(reasons[:5])))
    notes = {name: column.describe().partition(", ")[2] for name, column in encoding.columns.items()}
    notes |= {target.name: f"the target: {target.describe()}" for target in encoding.targets}
    lines.append("  columns:  # inferred from the data; correct any that is wrong")
    return lines + [_line(4, name, options, notes.get(name, "")) for name, options in data["columns"].items()]


def _relative(location: str, folder: Path) -> str:
    """From the config's folder, if it is a path nearby."""
    if Path(location).is_absolute():
        with suppress(ValueError):  # on Windows, no relative path leads to another drive
            relative = Path(os.path.relpath(location, folder)).as_posix()
            return location if relative.startswith("../../..") else relative
    return location
