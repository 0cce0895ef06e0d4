"""Runs a step with its batch split between the cores of one CPU. Each shard has a small device of its own."""

from itertools import accumulate, cycle, islice, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from dlcli.patches.random_state import SEED_STRIDE, is_seed_state
from dlcli.tasks.step import Batch, StepResult
from dlcli.training import cores
from dlcli.training.cutting import cut
from dlcli.training.lockstep import call_on_each
from dlcli.training.replicas import Reduction, Share, Work, combined, even_part, row_count

# Each sum of gradients is left as a tuple of its terms, so that the update can add them in the same pass.
_GRADIENTS = Reduction(
    sum=lambda parts: tf.nest.map_structure(lambda *terms: terms, *parts),
    join=lambda parts: tf.concat(parts, 0),
)
_RESULTS = _GRADIENTS._replace(sum=lambda parts: tf.nest.map_structure(lambda *terms: tf.add_n(terms), *parts))


class _Outcome(NamedTuple):
    """What one shard gives."""

    result: StepResult
    gradients: list[Any]
    changed: dict[int, Any]  # the new values of the model's state, by their place among the variables


class Shards:
    """Traces the work once, for any number of rows. Its methods give a result and gradients, as the work does."""

    def __init__(self, work: Work, variables: list[Any], signature: Batch, autograph: bool) -> None:
        """`variables` are all that the work reads or changes."""
        self._work = work
        self._variables = variables
        values = [tf.TensorSpec(variable.shape, variable.dtype) for variable in variables]
        self._signature = (values, signature, tf.TensorSpec((), tf.float32))
        self._shard = tf.function(self._on_shard, autograph=autograph).get_concrete_function(*self._signature)

    def _on_shard(self, values: list[Any], rows: Batch, weight: Any) -> _Outcome:
        """It touches no variable, so it can run on any device."""
        with keras.StatelessScope(list(zip(self._variables, values, strict=True)), collect_losses=True) as scope:
            before = [scope.get_current_value(variable) for variable in self._variables]
            result, gradients = self._work(rows, Share(weight))
        after = enumerate(map(scope.get_current_value, self._variables))
        return _Outcome(result, gradients, {index: value for index, value in after if value is not before[index]})

    def evenly(self, batch: Batch, count: int) -> tuple[StepResult, list[Any]]:
        """For a batch of any size, in so many shards."""
        parts = [even_part(batch, index, count) for index in range(count)]
        return self._run(self._shard, parts, row_count(batch))

    def as_planned(self, batch: Batch, sizes: list[int], uses_xla: bool) -> tuple[StepResult, list[Any]]:
        """For a full batch, in shards of these sizes. Each is cut to the length that its own rows need."""
        parts = []
        for start, stop in pairwise(accumulate(sizes, initial=0)):
            rows = batch.map(itemgetter(slice(start, stop)))
            parts.append((cut(rows), tf.constant((stop - start) / sum(sizes))))
        return self._run(self._compiled_shard() if uses_xla else self._shard, parts, sum(sizes))

    def _compiled_shard(self) -> Any:
        """A plain function around the compiled one, which `call_on_each` then copies as a single operation."""
        compiled = tf.function(lambda *arguments: self._shard(*arguments), jit_compile=True, autograph=False)
        plain = tf.function(lambda *arguments: compiled(*arguments), autograph=False)
        return plain.get_concrete_function(*self._signature)

    def _run(self, shard: Any, parts: list[tuple[Batch, Any]], rows: Any) -> tuple[StepResult, list[Any]]:
        values = [tf.convert_to_tensor(variable) for variable in self._variables]
        arguments = [(self._with_own_seeds(values, index), *part) for index, part in enumerate(parts)]
        outcomes = call_on_each(shard, arguments, list(islice(cycle(cores.device_names()), len(parts))))
        for index, value in outcomes[0].changed.items():  # all shards compute the same state, but for their seeds
            self._variables[index].assign(value)
        result = combined(_RESULTS, [outcome.result for outcome in outcomes], rows)
        return result, _GRADIENTS.gradients([outcome.gradients for outcome in outcomes])

    def _with_own_seeds(self, values: list[Any], shard: int) -> list[Any]:
        """Otherwise all shards would draw the same dropout masks."""
        return [
            tf.add(value, [shard * SEED_STRIDE, 0]) if is_seed_state(variable) else value
            for variable, value in zip(self._variables, values, strict=True)
        ]
