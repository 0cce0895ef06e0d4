"""The config's search space: its checks, its grid, and its form for Optuna."""

import json
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from dlcli.config.load import overridden
from dlcli.config.schema import Config, Range, Tune
from dlcli.errors import InputError, Problems

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

DEFAULT_TRIALS = 30
MAX_GRID_STEPS = 10_000
# Against the rounding of floats: so that 0.1 to 0.3 in steps of 0.1 has three values, and the last is 0.3.
_STEP_TOLERANCE = 1e-9
_GRID_DECIMALS = 12

Dimension = Range | list[Any]  # the values that one setting may take
Params = dict[str, str | float]  # a trial's settings as Optuna stores them: a choice from a list is JSON


def settings_of(config: Config) -> Tune:
    if config.tune is None:
        raise config.error(
            (), "the config has no 'tune' section. Add one, such as tune: {space: {training.batch_size: [32, 128]}}."
        )
    return config.tune


def _is_whole(span: Range) -> bool:
    return all(isinstance(end, int) for end in (span.low, span.high, span.step or 1))


def check_space(config: Config) -> None:
    tune = settings_of(config)
    problems = Problems()
    for path, values in tune.space.items():
        problem = _find_problem(config, path, values, is_grid=tune.method == "grid")
        if problem is not None:
            problems.add(config.error(("tune", "space", path), problem))
    if tune.metric and not tune.metric.startswith("val_"):
        problem = f"trials are ranked on validation data only. Did you mean 'val_{tune.metric}'?"
        problems.add(config.error(("tune", "metric"), problem))
    problems.raise_any()


def _find_problem(config: Config, path: str, values: Dimension, is_grid: bool) -> str | None:
    if path in ("seed", "data", "data.path", "data.target") or path.startswith(("data.split", "tune")):
        return "this would change the validation rows, and trials would no longer compare."
    if is_grid and isinstance(values, Range) and not _fits_a_grid(values):
        return f"a grid needs a list of values, or a step that gives at most {MAX_GRID_STEPS:,}."
    candidates = values if isinstance(values, list) else [values.high]
    return _why_none_is_valid(config, path, candidates)


def _fits_a_grid(span: Range) -> bool:
    if not span.step and not _is_whole(span):
        return False
    return _step_count(span) < MAX_GRID_STEPS


def _step_count(span: Range) -> float:
    return (span.high - span.low) / (span.step or 1)


def _why_none_is_valid(config: Config, path: str, candidates: list[Any]) -> str | None:
    """What is wrong with the first value, unless the config takes one of them."""
    failures = []
    for value in candidates:
        try:
            overridden(config, {path: value})
        except InputError as error:
            _, _, message = error.problems[0].partition("': ")  # less the place, which names the override
            failures.append(message)
        else:
            return None
    return failures[0]


def _choices(values: Dimension) -> Sequence[Any]:
    if isinstance(values, list):
        return [json.dumps(value) for value in values]  # Optuna stores only scalars
    step = values.step or 1
    count = int(_step_count(values) + _STEP_TOLERANCE) + 1
    return [round(values.low + index * step, _GRID_DECIMALS) for index in range(count)]


def trial_count(tune: Tune) -> int:
    if tune.method != "grid":
        return tune.trials or DEFAULT_TRIALS
    size = math.prod(len(_choices(values)) for values in tune.space.values())
    return min(size, tune.trials or size)


def grid_point(tune: Tune, index: int) -> Params:
    """The grid's point of this number. The last setting changes fastest."""
    point = {}
    for path, values in reversed(tune.space.items()):
        choices = _choices(values)
        index, place = divmod(index, len(choices))
        point[path] = choices[place]
    return point


def distributions(tune: Tune) -> dict[str, "BaseDistribution"]:
    return {path: _distribution(values) for path, values in tune.space.items()}


def _distribution(values: Dimension) -> "BaseDistribution":
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    if isinstance(values, list):
        return CategoricalDistribution(_choices(values))
    if _is_whole(values):
        return IntDistribution(int(values.low), int(values.high), values.log, int(values.step or 1))
    return FloatDistribution(values.low, values.high, values.log, values.step)


def overrides(tune: Tune, params: Params) -> dict[str, object]:
    """A trial's params, as Optuna stores them, to overrides of the config."""
    return {
        path: json.loads(str(params[path])) if isinstance(values, list) else params[path]
        for path, values in tune.space.items()
        if path in params
    }
