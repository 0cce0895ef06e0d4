"""The config's search space: its checks, its grid, and its form for Optuna."""

import json
import math
from collections.abc import Sequence
from typing import Any

from dlcli.config.load import overridden
from dlcli.config.schema import Config, Range, Tune
from dlcli.errors import InputError, Problems

DEFAULT_TRIALS = 30
MAX_GRID_STEPS = 10_000


def settings_of(config: Config) -> Tune:
    if config.tune is None:
        raise config.error(
            (), "the config has no 'tune' section. Add one, such as tune: {space: {training.batch_size: [32, 128]}}."
        )
    return config.tune


def _is_whole(span: Range) -> bool:
    return all(isinstance(end, int) for end in (span.low, span.high, span.step or 1))


def check_space(config: Config) -> None:
    tune, problems = settings_of(config), Problems()
    for path, values in tune.space.items():
        key = ("tune", "space", path)
        if path in ("seed", "data", "data.path", "data.target") or path.startswith(("data.split", "tune")):
            problems.add(
                config.error(key, "this would change the validation rows, and trials would no longer compare.")
            )
        elif (
            tune.method == "grid"
            and isinstance(values, Range)
            and not (
                (values.step or _is_whole(values)) and (values.high - values.low) / (values.step or 1) < MAX_GRID_STEPS
            )
        ):
            problems.add(
                config.error(key, f"a grid needs a list of values, or a step that gives at most {MAX_GRID_STEPS:,}.")
            )
        else:
            failures = []
            for value in values if isinstance(values, list) else [values.high]:
                try:
                    overridden(config, {path: value})
                    break
                except InputError as error:
                    failures.append(error.problems[0].partition("': ")[2])
            else:
                problems.add(config.error(key, failures[0]))
    if tune.metric and not tune.metric.startswith("val_"):
        problems.add(
            config.error(
                ("tune", "metric"), f"trials are ranked on validation data only. Did you mean 'val_{tune.metric}'?"
            )
        )
    problems.raise_any()


def _choices(values: Range | list[Any]) -> Sequence[Any]:
    if isinstance(values, list):
        return [json.dumps(value) for value in values]  # Optuna stores only scalars
    step = values.step or 1
    return [round(values.low + index * step, 12) for index in range(int((values.high - values.low) / step + 1e-9) + 1)]


def trial_count(tune: Tune) -> int:
    if tune.method != "grid":
        return tune.trials or DEFAULT_TRIALS
    size = math.prod(len(_choices(values)) for values in tune.space.values())
    return min(size, tune.trials or size)


def grid_point(tune: Tune, index: int) -> dict[str, Any]:
    point = {}
    for path, values in reversed(tune.space.items()):
        index, place = divmod(index, len(choices := _choices(values)))
        point[path] = choices[place]
    return point


def distributions(tune: Tune) -> dict[str, Any]:
    from optuna import distributions as kinds

    def of(values: Range | list[Any]) -> Any:
        if isinstance(values, list):
            return kinds.CategoricalDistribution(_choices(values))
        if _is_whole(values):
            return kinds.IntDistribution(int(values.low), int(values.high), values.log, int(values.step or 1))
        return kinds.FloatDistribution(values.low, values.high, values.log, values.step)

    return {path: of(values) for path, values in tune.space.items()}


def overrides(tune: Tune, params: dict[str, Any]) -> dict[str, Any]:
    return {
        path: json.loads(params[path]) if isinstance(values, list) else params[path]
        for path, values in tune.space.items()
        if path in params
    }
