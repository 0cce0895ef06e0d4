"""Runs side by side. It imports nothing heavy, so that hundreds of runs take a moment."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypedDict

import yaml

from dlcli.config.document import scalar
from dlcli.errors import InputError, suggest
from dlcli.evaluation.ranking import result_mode
from dlcli.events import log
from dlcli.metrics.names import column_name
from dlcli.rundir.directory import RunDir
from dlcli.rundir.files import write_bytes
from dlcli.rundir.scores import RunScores


class Entry(TypedDict):
    """One run in a comparison."""

    run: str
    name: str
    status: str
    epochs: int | None
    split: str | None  # the last one that it was scored on
    results: dict[str, float | None]  # on that split, under the names that history.csv has
    metrics: RunScores  # its metrics.json
    settings: dict[str, object]  # by their override paths
    scored_on: str | None  # a digest of that split's rows


def _flat(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Settings by their override paths."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flat(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list) and re.search(r"(layers|callbacks)$", path):
        for index, item in enumerate(value):
            spec = dict(item) if isinstance(item, dict) else {"type": item}
            name = spec.pop("name", index)
            yield from _flat(spec, f"{path}.{name}")
    elif path == "optimizer":  # a bare name
        yield from _flat(value, "optimizer.type")
    elif isinstance(value, list):
        yield path, [scalar(str(item)) for item in value]
    else:
        yield path, scalar(value)


def _entry(run: RunDir) -> Entry:
    record = run.record()
    metrics = run.metrics()
    with run.reading(run.config) as file:
        settings = dict(_flat(yaml.load(file.read_bytes(), yaml.CBaseLoader), ""))
    split = next(reversed(metrics), "")
    by_target = metrics.get(split, {})
    results = {
        column_name(len(by_target), target, name): value
        for target, scores in by_target.items()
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
    modes = set(filter(None, (result_mode(run, metric) for run in runs)))
    if len(modes) != 1:
        cause = "These runs disagree on" if modes else "dlcli cannot tell"
        raise InputError(f"{cause} which way '{metric}' is better. Sort by {metric}:min or {metric}:max.")
    return modes.pop()


def compare(runs: Sequence[RunDir], sort: str | None = None) -> list[Entry]:
    """Each run's results, with only the settings that differ. Sorting puts the best first."""
    entries = _with_differing_settings([_entry(run) for run in runs])
    if len({entry["scored_on"] for entry in entries if entry["split"]}) > 1:
        log.warning(
            "These runs were scored on different rows (other data, splits or seeds), so their results do not compare"
            " directly"
        )
    metric, mode = _parse_sort(sort)
    if not metric:
        return entries
    if metric.startswith("val_"):
        entries = [_with_validation_result(entry, metric) for entry in entries]
    known = {name for entry in entries for name in entry["results"]}
    if metric not in known:
        raise InputError(f"No run has the metric '{metric}'. {suggest(metric, sorted(known))}")
    return _best_first(entries, metric, mode or _shared_mode(runs, metric))


def _with_differing_settings(entries: list[Entry]) -> list[Entry]:
    keys = dict.fromkeys(key for entry in entries for key in entry["settings"])
    differing = [key for key in keys if len({repr(entry["settings"].get(key)) for entry in entries}) > 1]
    return [entry | {"settings": {key: entry["settings"].get(key) for key in differing}} for entry in entries]


def _with_validation_result(entry: Entry, metric: str) -> Entry:
    """`metric` is called val_[TARGET_]NAME."""
    results = dict(entry["results"])
    for target, scores in entry["metrics"].get("validation", {}).items():
        name = metric.removeprefix("val_").removeprefix(f"{target}_")
        if name in scores:
            results[metric] = scores[name]
    return entry | {"results": results}


def _best_first(entries: list[Entry], metric: str, mode: str) -> list[Entry]:
    """The runs that lack the metric come last."""
    sign = 1 if mode == "min" else -1

    def rank(entry: Entry) -> tuple[bool, float]:
        value = entry["results"].get(metric)
        return value is None, sign * (value or 0)

    return sorted(entries, key=rank)


def write_overlay(runs: Sequence[RunDir], sort: str | None, path: Path) -> None:
    """The learning curves of the first runs, as many as there are colours."""
    from dlcli.plots import canvas, training

    if path.suffix.lower() != ".png":
        raise InputError(f"{path}: a plot's name ends in .png.")
    histories = {}
    for run in runs:
        if history := run.history():
            label = Path(str(run)).as_posix().removeprefix("runs/")
            histories[label] = history
    if not histories:
        raise InputError("None of these runs has finished an epoch, so there are no curves to plot.")
    shown = dict(list(histories.items())[: len(canvas.COLOURS)])
    figures = [name for history in shown.values() for name in training.figures_of(history)]
    metric, _ = _parse_sort(sort)
    write_bytes(path, training.overlay(shown, _plotted(figures, metric)))
    if len(shown) < len(histories):
        log.info(f"Wrote {path}, with the first {len(shown)} runs")
    else:
        log.info(f"Wrote {path}")


def _plotted(figures: list[str], metric: str | None) -> list[str]:
    """The loss, and this metric or else the first. They are those of validation, where the runs have any."""
    watched = [name for name in figures if name.startswith("val_")] or figures
    wanted = (metric or "").removeprefix("val_")
    named = [name for name in watched if name.removeprefix("val_") == wanted]
    loss = watched[0]
    others = named or watched[1:]
    return list(dict.fromkeys([loss, *others[:1]]))
