"""Writes the complete, commented config that `init` gives."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from dlcli.config.document import dump
from dlcli.config.load import with_defaults
from dlcli.config.schema import Config
from dlcli.pipeline.data import describe_data

_KEY_NOTES = {
    "id": "copied to predictions, never a feature",
    "split": "each is a fraction, 0, or the path of a file",
    "read": "how the file is spelt",
    "window": "rows of history, and rows to forecast",
    "epochs": "the schedule stretches to fit",
    "early_stopping": "epochs without a better validation score",
    "learning_rate": "auto: over all the steps of training",
    "use_ema": "keep a moving average of the weights",
}
_SERIES_NOTE = "a time series, so the latest rows are held out; order: false splits at random"


def _inline(value: Any) -> str:
    return re.sub(r"\n\s*", " ", dump([value], inline=True).strip())[1:-1]


def _line(indent: int, key: str, value: Any, note: str = "") -> str:
    note = " ".join((note or _KEY_NOTES.get(key, "") * (indent == 2)).split())
    return f"{' ' * indent}{_inline(key)}: {_inline(value)}" + f"  # {note}" * bool(note)


def starter_config(config: Config, path: Path) -> str:
    described = describe_data(config)
    found, encoding = described.survey, described.encoding
    full = with_defaults(found.config, described.defaults).root.plain()
    data, dropped = full["data"], dict(found.dropped)
    ids = [name for name, why in dropped.items() if why == "an id"]
    if ids and "id" not in data:
        data["id"] = ids[0]
        del dropped[ids[0]]
    folders = [(data["columns"][name], "folder") for name in encoding.files]
    for holder, key in ((data, "path"), (data["split"], "validation"), (data["split"], "test"), *folders):
        if isinstance(holder.get(key), str) and Path(holder[key]).is_absolute():
            with suppress(ValueError):  # on Windows, no relative path leads to another drive
                relative = Path(os.path.relpath(holder[key], path.absolute().parent)).as_posix()
                holder[key] = holder[key] if relative.startswith("../../..") else relative
    data["target"] = data["target"][0] if len(data["target"]) == 1 else data["target"]
    lines = [
        f"# Train with: dlcli train {path.name}",
        "# Change any key for one run with KEY=VALUE, such as training.epochs=5.",
        _line(0, "name", config.name),
        _line(0, "seed", config.seed),
        "",
        "data:",
    ]
    is_series = found.data.split.order and not config.require_data().split.order
    key_notes = {"split": _SERIES_NOTE} if is_series else {}
    lines += [
        _line(2, key, data[key], key_notes.get(key, ""))
        for key in ("path", "target", "id", "weight", "inputs", "split", "read", "window")
        if data.get(key)
    ]
    if drop := [*data.get("drop", []), *dropped]:
        lines.append(_line(2, "drop", drop, "; ".join(f"{name} is {why}" for name, why in list(dropped.items())[:5])))
    notes = {name: column.describe().partition(", ")[2] for name, column in encoding.columns.items()} | {
        t.name: f"the target: {t.describe()}" for t in encoding.targets
    }
    lines += [
        "  columns:  # inferred from the data; correct any that is wrong",
        *(_line(4, name, options, notes.get(name, "")) for name, options in data["columns"].items()),
    ]
    lines += [
        "",
        f"model:  # {described.about or 'your own layers'}; any Keras layer works here",
        "  layers:",
        *(f"    - {_inline(layer)}" for layer in full["model"]["layers"]),
    ]
    for section in ("optimizer", "loss", "metrics", "training", "runtime"):
        if isinstance(value := full.get(section), dict):
            lines += ["", f"{section}:", *(_line(2, key, item) for key, item in value.items())]
        elif value:
            lines += ["", _line(0, section, value)]
    return "\n".join(lines) + "\n"
