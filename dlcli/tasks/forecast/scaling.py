"""Scales each window by itself on its way into the layers, and hands the scale on to the target."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dlcli.columns.inputs import Input, Tensors
from dlcli.columns.number import Number
from dlcli.encoding.encoding import Encoding
from dlcli.targets.base import Target
from dlcli.targets.forecast import WindowScale
from dlcli.tasks.adapter import Adapter
from dlcli.tasks.forecast.smoothing import Smoothing, masked, total

SMOOTHED = "smoothed"  # the input of the classical forecast
FEWEST_CENTRE_STEPS = 3
TRUSTED_STEPS = 6  # that a window needs for the network's correction to count in full
ROUNDING = 1e-6  # of a value; a window that varies by less is constant
CONSTANT_SPREAD = 0.1  # of such a window's value
UNIT = (np.float32(0), np.float32(1))


def scale_windows(ops: Any, values: Any, season: int, usual: tuple[Any, Any] = UNIT) -> tuple[Any, Any, Any]:
    """Windows (count, steps) in spreads from their centres, with those centres and spreads.

    The centre is the mean of the last season. A window with no values gets the `usual` centre and spread.
    """
    known, present = masked(ops, values)
    ages = np.arange(values.shape[1])[::-1] // max(season, FEWEST_CENTRE_STEPS)
    weights = present * np.maximum(1e-3**ages, 1e-20).astype(np.float32)  # earlier seasons, if the last is missing
    count = total(ops, present)
    is_empty = ops.less(count, np.float32(1))
    centre = total(ops, known * (weights / (total(ops, weights) + np.float32(1e-30))))
    spread = total(ops, ops.abs(known - centre) * present) / ops.maximum(count, np.float32(1))
    spread = ops.where(ops.greater(spread, ROUNDING * ops.abs(centre)), spread, CONSTANT_SPREAD * ops.abs(centre))
    centre = ops.where(is_empty, usual[0], centre)
    spread = ops.where(is_empty, usual[1], spread)
    return (values - centre) / _divisor(ops, spread), centre, spread


def _divisor(ops: Any, spread: Any) -> Any:
    return ops.where(ops.greater(spread, np.float32(0)), spread, np.float32(1))


def scaled_columns(item: Input) -> list[Number]:
    return [column for column in item.columns if isinstance(column, Number) and column.is_scaled_by_window]


@dataclass(frozen=True)
class WindowScaler(Adapter):
    """With `shared`, the layers see one target at a time, as if each were a series of its own."""

    encoding: Encoding
    season: int
    horizon: int
    smoothing: Smoothing | None
    shared: bool

    @classmethod
    def of(cls, encoding: Encoding, season: int, horizon: int, smoothing: Smoothing | None, shared: bool) -> Self:
        targets = encoding.targets[:1] if shared else encoding.targets
        hidden = {target.name for target in encoding.targets[len(targets) :]}
        inputs = [
            item.with_columns([each for each in item.columns if each.name not in hidden]) for item in encoding.inputs
        ]
        if smoothing:
            columns = [Number(name=target.name + part, scale="window") for target in targets for part in ("", " error")]
            inputs.append(Input(name=SMOOTHED, key=f"{SMOOTHED}-steps", columns=list(columns), steps=horizon))
        return cls(inputs, targets, encoding, season, horizon, smoothing, shared)

    @property
    def copies(self) -> int:
        """How many times the layers see each window."""
        return len(self.encoding.targets) if self.shared else 1

    def output_key(self, target: Target) -> str:
        return self.targets[0].key if self.shared else target.key

    def before(self, ops: Any, arrays: Tensors) -> tuple[Tensors, Tensors]:
        """The context has each target's `WindowScale`, as one array."""
        given: Tensors = {}
        scales: dict[str, WindowScale] = {}
        for item, seen in zip(self.encoding.inputs, self.inputs, strict=False):
            given |= {key: self._copied(ops, arrays[key]) for key in item.specs()}
            if scaled_columns(item):
                given[item.key], own = self._scaled(ops, item, seen, arrays[item.key])
                scales |= own
        if self.smoothing:
            own_scales = [scales[target.name] for target in self.targets]
            parts = [part for scale in own_scales for part in (scale.smoothed, scale.deviation)]
            given[self.inputs[-1].key] = ops.stack(parts, axis=-1)
        context = {
            target.key: ops.concatenate([part for part in scales[target.name] if part is not None], axis=-1)
            for target in self.targets
            if target.name in scales
        }
        return given, context

    def _copied(self, ops: Any, x: Any) -> Any:
        if self.copies == 1:
            return x
        return ops.reshape(ops.stack([x] * self.copies, axis=1), (-1, *x.shape[1:]))

    def _scaled(self, ops: Any, item: Input, seen: Input, floats: Any) -> tuple[Any, dict[str, WindowScale]]:
        """The floats that the layers see of an input, and the scales of the targets among them."""
        places = {name: slot.place for name, slot in item.slots().items()}
        target_names = [target.name for target in self.encoding.targets]
        targets = [column for column in scaled_columns(item) if column.name in target_names]
        replaced = {}
        scales = {}
        if targets:
            scaled, scale = self._scaled_targets(
                ops, targets, _windows(ops, floats, [places[each.name] for each in targets])
            )
            for index, target in enumerate(targets[:1] if self.shared else targets):
                count = 1 if self.shared else len(targets)
                replaced[target.name] = _unfolded(ops, scaled, count, index)
                scales[target.name] = WindowScale(*(_unfolded(ops, part, count, index) for part in scale))
        parts = []
        for column in seen.floats:
            if column.name in replaced:
                parts.append(ops.expand_dims(replaced[column.name], -1))
                continue
            own = floats[..., places[column.name]]
            if column in scaled_columns(item):
                own = ops.expand_dims(scale_windows(ops, own[..., 0], self.season)[0], -1)
            parts.append(self._copied(ops, own))
        return ops.concatenate(parts, axis=-1) if len(parts) > 1 else parts[0], scales

    def _scaled_targets(self, ops: Any, columns: list[Number], values: Any) -> tuple[Any, WindowScale]:
        """`values` has a row for each window and target, so that the arithmetic is traced once."""

        def each(constants: list[float]) -> Any:
            if len(set(constants)) == 1:
                return np.float32(constants[0])
            blank = ops.reshape(ops.zeros_like(values[:, :1]), (-1, len(columns)))
            return ops.reshape(blank + np.array(constants, np.float32), (-1, 1))

        zero = each([-column.origin for column in columns])
        usual = (each([column.median - column.origin for column in columns]), each([c.spread for c in columns]))
        scaled, centre, spread = scale_windows(ops, values, self.season, usual)
        filled = ops.where(ops.isnan(values), centre, values)
        lowest = ops.min(filled, axis=1, keepdims=True)
        size = ops.mean(ops.abs(filled - zero), axis=1, keepdims=True)
        trust = ops.minimum(total(ops, masked(ops, values)[1]) / min(TRUSTED_STEPS, values.shape[1]), np.float32(1))
        if not self.smoothing:
            return scaled, WindowScale(centre, spread, size, lowest, trust, None, None)
        smoothed = self.smoothing(ops, scaled, -(centre - zero) / _divisor(ops, spread), self.horizon)
        return scaled, WindowScale(centre, spread, size, lowest, trust, *smoothed)

    def after(self, ops: Any, outputs: Tensors, context: Tensors) -> Tensors:
        joined = dict(outputs)
        for key, scale in context.items():
            output = ops.cast(outputs[key], "float32")
            if output.ndim == 1:
                output = ops.expand_dims(output, -1)
            if output.ndim == 3:  # an ensemble's members
                scale = ops.stack([scale] * output.shape[1], axis=1)
            joined[key] = ops.concatenate([output, scale], axis=-1)
        if not self.shared:
            return joined
        (output,) = joined.values()
        return {
            each.key: _unfolded(ops, output, self.copies, index) for index, each in enumerate(self.encoding.targets)
        }


def _windows(ops: Any, floats: Any, places: list[slice]) -> Any:
    """From (windows, steps, floats) to (windows × places, steps)."""
    picked = ops.take(floats, np.array([place.start for place in places], np.int32), axis=-1)
    return ops.reshape(ops.transpose(picked, (0, 2, 1)), (-1, floats.shape[1]))


def _unfolded(ops: Any, x: Any, count: int, index: int) -> Any:
    """Every `count`-th row."""
    if x is None or count == 1:
        return x
    return ops.reshape(x, (-1, count, *x.shape[1:]))[:, index]
