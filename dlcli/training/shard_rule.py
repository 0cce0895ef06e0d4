"""Into which shards a batch is split, and to which lengths its texts are cut. Rules, from sizes alone."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from itertools import accumulate

import numpy as np

from dlcli.data.table import Array
from dlcli.encoding.padding import every_length, rounded_up
from dlcli.model.cost import Cost

# Rough figures of one core. Only their ratios to the thresholds matter.
SECONDS_PER_MULTIPLY = 4e-11  # with its two in the backward pass
SECONDS_PER_ACTIVATION = 2e-9
SECONDS_PER_RECURRENT_STEP = 15e-6
SHORTEST_SHARD_SECONDS = 4e-4  # for less, handing it to a core and back costs what it saves
MULTIPLIES_PER_WEIGHT = 100  # in a shard, since each reads all the weights and writes a gradient for all
CACHED_WEIGHTS = 2_000_000
MULTIPLIES_PER_UNCACHED_WEIGHT = 1000
LONG_SHARD_SECONDS = 0.02  # its operations are so large that any number of threads can share each
SIMULATED_BATCHES = 200
WORTHWHILE_SAVING = 0.03  # of a step, for one more length


def step_seconds(cost: Cost, rows: int) -> float:
    by_row = cost.multiplies * SECONDS_PER_MULTIPLY + cost.activations * SECONDS_PER_ACTIVATION
    return rows * by_row + cost.recurrent_steps * SECONDS_PER_RECURRENT_STEP


def shard_count(cost: Cost, batch: int, devices: int, cuts_texts: bool) -> int:
    """At most one for each device. It is 1 where threads that share each operation do better."""
    seconds = step_seconds(cost, batch)
    by_time = int(seconds / SHORTEST_SHARD_SECONDS)
    is_cheap_to_read = cost.weights < CACHED_WEIGHTS or cuts_texts  # or worth it, as shards are cut much further
    least_multiplies = cost.weights * (MULTIPLIES_PER_WEIGHT if is_cheap_to_read else MULTIPLIES_PER_UNCACHED_WEIGHT)
    by_weights = batch * cost.multiplies // (least_multiplies + 1)
    count = max(min(devices, batch, by_time, by_weights), 1)
    leaves_cores_idle = 2 * count < devices and seconds / count > LONG_SHARD_SECONDS
    return 1 if leaves_cores_idle else count


def simulated_batches(counts: Mapping[str, Array], batch: int) -> dict[str, Array]:
    """The token counts of random batches, (batches, rows), with each batch's shortest rows first."""
    rows = len(next(iter(counts.values())))
    drawn = np.random.default_rng(0).integers(rows, size=(SIMULATED_BATCHES, batch))
    order = np.argsort(sum(each[drawn] for each in counts.values()), axis=1, kind="stable")
    return {key: np.take_along_axis(each[drawn], order, axis=1) for key, each in counts.items()}


def shard_sizes(batch: int, count: int, batches: Mapping[str, Array]) -> list[int]:
    """They take equally long. So where texts are cut, those of the short rows have more rows."""
    if not batches:
        return [len(rows) for rows in np.array_split(range(batch), count)]
    tokens = np.sum([np.maximum.accumulate(each, axis=1).mean(0) for each in batches.values()], axis=0)  # by row
    budgets = range(math.ceil(tokens[-1]), math.ceil(tokens[-1]) * batch + 1)

    def rows_held(budget: int) -> int:
        return sum(_fill(tokens, budget, count))

    return _fill(tokens, budgets[bisect_left(budgets, batch, key=rows_held)], count)


def _fill(tokens: Array, budget: float, count: int) -> list[int]:
    """From the longest rows down, as many in each shard as its budget of tokens allows."""
    sizes: list[int] = []
    left = len(tokens)
    while left and len(sizes) < count:
        sizes.insert(0, min(int(budget / tokens[left - 1]), left))
        left -= sizes[0]
    return sizes


def cut_lengths(batches: Array, longest: int, sizes: Sequence[int], least_saving: float) -> list[int]:
    """Adds the length that shortens a step most, while that saves at least this share of an uncut step."""
    needed = np.maximum.reduceat(batches, list(accumulate(sizes[:-1], initial=0)), axis=1)  # (batches, shards)

    def slowest_shard(lengths: list[int]) -> float:
        work = rounded_up(needed, sorted(lengths)) * np.array(sizes)
        return float((work.max(axis=1) + work.mean(axis=1)).mean())  # the mean rewards a gain that needs another first

    lengths = [longest]
    uncut = slowest_shard(lengths)
    while True:
        best = min(every_length(longest), key=lambda length: slowest_shard([*lengths, length]))
        now = slowest_shard(lengths)
        saved = now - slowest_shard([*lengths, best])
        if saved < least_saving * uncut or saved < WORTHWHILE_SAVING * now:
            return sorted(lengths)
        lengths.append(best)
