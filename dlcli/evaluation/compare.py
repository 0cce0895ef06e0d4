"""Runs side by side. It imports nothing heavy, so that hundreds of runs take a moment."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from dlcli.config.document import scalar
from dlcli.errors import InputError, suggest
from dlcli.evaluation.ranking import result_mode
from dlcli.events import log
from dlcli.metrics.names import column_name
from dlcli.rundir.directory import RunDir
from dlcli.rundir.files import write_bytes


def _flat(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Settings by their override paths."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flat(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list) and re.search(r"(layers|callbacks)$", path):
        for index, item in enumerate(value):
            spec = dict(item) if isinstance(item, dict) else {"type": item}
            yield from _flat(spec, f"{path}.{spec.pop('name', index)}")
    else:
        yield (
            path + ".type" * (path == "optimizer"),
            [scalar(str(item)) for item in value] if isinstance(value, list) else scalar(value),
        )


def _entry(run: RunDir) -> dict[str, Any]:
    record, metrics = run.record(), run.metrics()
    with run.reading(run.config) as file:
        settings = dict(_flat(yaml.load(file.read_bytes(), yaml.CBaseLoader), ""))
    split = next(reversed(metrics), "")
    results = {
        column_name(len(metrics[split]), target, name): value
        for target, scores in (metrics[split] if split else {}).items()
        for name, value in scores.items()
        if name not in ("baseline", "rows")
    }
    return {
        "run": str(run),
        "name": settings.pop("name", record.name),
        "status": run.status() if record.status == "running" else record.status,
        "epochs": record.epochs or None,
        "split": split or None,
        "results": results,
        "metrics": metrics,
        "settings": settings,
        "scored_on": record.data.digests.get(split),
    }


def _parse_sort(sort: str | None) -> tuple[str | None, str | None]:
    """The metric, and the mode if it is stated as in `brier:min`."""
    if stated := re.fullmatch(r"(.+):(min|max)", sort or ""):
        return stated[1], stated[2]
    return sort, None


def _shared_mode(runs: Sequence[RunDir], metric: str) -> str:
    modes = {mode for run in runs if (mode := result_mode(run, metric))}
    if len(modes) != 1:
        cause = "These runs disagree on" if modes else "dlcli cannot tell"
        raise InputError(f"{cause} which way '{metric}' is better. Sort by {metric}:min or {metric}:max.")
    return modes.pop()


def compare(runs: Sequence[RunDir], sort: str | None = None) -> list[dict[str, Any]]:
    """Each run's results, with only the settings that differ. Sorting puts the best first."""
    sort, mode = _parse_sort(sort)
    entries = [_entry(run) for run in runs]
    keys = dict.fromkeys(key for entry in entries for key in entry["settings"])
    differing = [key for key in keys if len({repr(entry["settings"].get(key)) for entry in entries}) > 1]
    if len({entry["scored_on"] for entry in entries if entry["split"]}) > 1:
        log.warning(
            "These runs were scored on different rows (other data, splits or seeds), so their results do not compare"
            " directly"
        )
    for entry in entries:
        entry["settings"] = {key: entry["settings"].get(key) for key in differing}
        if sort and sort.startswith("val_"):
            for target, scores in entry["metrics"].get("validation", {}).items():
                if (name := sort[4:].removeprefix(f"{target}_")) in scores:
                    entry["results"][sort] = scores[name]
    if sort:
        known = {name for entry in entries for name in entry["results"]}
        if sort not in known:
            raise InputError(f"No run has the metric '{sort}'. {suggest(sort, known)}")
        sign = 1 if (mode or _shared_mode(runs, sort)) == "min" else -1
        entries.sort(key=lambda entry: (entry["results"].get(sort) is None, sign * (entry["results"].get(sort) or 0)))
    return entries


def write_overlay(runs: Sequence[RunDir], metric: str | None, path: Path) -> None:
    """The learning curves of the first runs, as many as there are colours."""
    from dlcli.plots import canvas, training

    if path.suffix.lower() != ".png":
        raise InputError(f"{path}: a plot's name ends in .png.")
    histories = {Path(str(run)).as_posix().removeprefix("runs/"): history for run in runs if (history := run.history())}
    if not histories:
        raise InputError("None of these runs has finished an epoch, so there are no curves to plot.")
    metric = _parse_sort(metric)[0]
    shown = dict(list(histories.items())[: len(canvas.COLOURS)])
    columns = [
        name for history in shown.values() for name in history[0] if name not in ("epoch", "seconds", "learning_rate")
    ]
    watched = [name for name in columns if name.startswith("val_")] or columns
    second = next(
        (name for name in watched if name.removeprefix("val_") == (metric or "").removeprefix("val_")),
        watched[min(1, len(watched) - 1)],
    )
    write_bytes(path, training.overlay(shown, list(dict.fromkeys([watched[0], second]))))
    log.info(f"Wrote {path}" + f", with the first {len(shown)} runs" * (len(shown) < len(histories)))
