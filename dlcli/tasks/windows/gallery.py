"""The report's plots of a forecast: some series, the error by step, and the error by series."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from dlcli.data.table import Array
from dlcli.targets.base import Target
from dlcli.targets.number import NumberTarget
from dlcli.tasks.windows.timeline import NO_ROW

if TYPE_CHECKING:
    from dlcli.plots.forecast import SeriesPanel
    from dlcli.tasks.windows.dataset import WindowDataset

MODEL = "model"
PANELS = 3
TYPICAL = (0.25, 0.5, 0.75)  # of the errors, from best to worst
HORIZONS_SHOWN = 4  # of history
FEWEST_STEPS_SHOWN = 36
RANKED_SERIES = 12


class SeriesGallery:
    """Implements `Gallery`. It keeps each scored window's prediction until it draws."""

    def __init__(self, dataset: "WindowDataset", target: Target) -> None:
        assert isinstance(target, NumberTarget)
        self.dataset = dataset
        self.target = target
        self.pieces: list[tuple[Array, Array]] = []  # examples, and their predictions
        self.by_step: dict[str, Array] = {}  # for the model and each baseline: (2, steps), of errors and their number
        self.by_window: dict[str, list[Array]] = {}

    def add(self, examples: Array, truth: Array, predicted: Array, baselines: Mapping[str, Array]) -> None:
        is_scored = ~np.isnan(self.target.step_errors(truth, predicted)).all(1)
        if not is_scored.any():
            return
        self.pieces.append((examples[is_scored], predicted[is_scored]))
        for name, forecast in {MODEL: predicted, **baselines}.items():
            errors = self.target.step_errors(truth, forecast)[is_scored]
            sums = np.stack([np.nansum(errors, axis=0), (~np.isnan(errors)).sum(0)])
            self.by_step[name] = self.by_step.get(name, 0) + sums
            means = np.nanmean(errors, axis=1)
            self.by_window.setdefault(name, []).append(means)

    def plots(self, baseline: str) -> dict[str, bytes]:
        from dlcli.plots import forecast as draw

        if not self.pieces:
            return {}
        examples, predicted = map(np.concatenate, zip(*self.pieces, strict=True))
        errors = {name: np.concatenate(self.by_window[name]) for name in (MODEL, baseline)}
        _, series = np.unique(self.dataset.timeline.series_of[examples], return_inverse=True)
        by_series = {name: np.bincount(series, each) / np.bincount(series) for name, each in errors.items()}
        measure = self.target.step_error_name

        def panels(windows: list[int], word: str) -> bytes:
            shown = [self._panel(examples[each], predicted[each], errors[MODEL][each], word) for each in windows]
            return draw.series(shown, self.target.name)

        typical, worst = _picks(series, errors[MODEL], by_series[MODEL])
        plots = {"series": panels(typical, "Typical")}
        if worst:
            plots["worst_series"] = panels(worst, "Worst")
        by_step = {
            name: self.by_step[name][0] / np.where(self.by_step[name][1], self.by_step[name][1], np.nan)
            for name in errors
        }
        ranked = np.argsort(-by_series[MODEL])[:RANKED_SERIES]
        names = [self.dataset.series_name(examples[np.argmax(series == each)]) for each in ranked]
        plots["errors"] = draw.errors(by_step, by_series, dict(zip(ranked.tolist(), names, strict=True)), measure)
        return plots

    def _panel(self, example: int, predicted: Array, error: float, word: str) -> "SeriesPanel":
        from dlcli.plots.forecast import SeriesPanel

        dataset = self.dataset
        timeline = dataset.timeline
        horizon = dataset.window.horizon
        before = max(HORIZONS_SHOWN * horizon, 2 * (dataset.window.season or 1), FEWEST_STEPS_SHOWN)
        rows = timeline.around(np.array([example]), -before, before + horizon)[0]
        times = timeline.stamps(timeline.times_around(np.array([example]), -before, before + horizon)[0])
        first = int(np.argmax(rows != NO_ROW))
        name = f"{dataset.series_name(example)}, " if dataset.window.series else ""
        point, *quantiles = predicted.reshape(-1, horizon)
        return SeriesPanel(
            title=f"{word}: {name}{self.target.step_error_name} {error:.3g}",
            times=times[first:],
            actual=dataset.values(self.target, rows[first:]),
            forecast=point,
            interval=(quantiles[0], quantiles[-1]) if quantiles else None,
        )


def _picks(series: Array, errors: Array, by_series: Array) -> tuple[list[int], list[int]]:
    """Typical windows, and the worst. With enough series, each is the middle window of a typical or a worst series."""
    if len(by_series) < 2 * PANELS:
        ranked = np.argsort(errors)
        typical = list(dict.fromkeys(int(ranked[int(share * len(ranked))]) for share in TYPICAL))
        worst_first = ranked[::-1]
        _, firsts = np.unique(series[worst_first], return_index=True)  # one of each series: neighbours look alike
        worst = [int(each) for each in worst_first[np.sort(firsts)][:PANELS] if each not in typical]
        return typical, worst

    def middle_window(code: int) -> int:
        windows = np.flatnonzero(series == code)
        return int(windows[np.argsort(errors[windows])[len(windows) // 2]])

    ranked = np.argsort(by_series)
    typical = [middle_window(ranked[int(share * len(ranked))]) for share in TYPICAL]
    return typical, [middle_window(code) for code in ranked[::-1][:PANELS]]
