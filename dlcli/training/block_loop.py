"""Several steps in one compiled call."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import tensorflow as tf

from dlcli.targets.base import Target
from dlcli.tasks.step import Batch, StepResult


def block_loop(
    step: Callable[[Batch], StepResult], targets: Sequence[Target], metrics: Iterable[str], uses_xla: bool
) -> Any:
    """A function that trains on a block's first `count` batches. `targets` are those that the step predicts."""

    def loop(block: Batch, count: Any) -> StepResult:
        def body(index: Any, written: StepResult) -> tuple[Any, StepResult]:
            result = step(block.map(lambda array: array[index]))  # a GPU cannot gather bytes
            return index + 1, tf.nest.map_structure(lambda into, value: into.write(index, value), written, result)

        steps, rows = next(iter(block.inputs.values())).shape[:2]  # each array is (steps, batch, ...)
        start = (0, _empty_results(targets, metrics, steps, rows))
        # `index < count`, not a range: XLA then compiles once for every count.
        _, written = tf.while_loop(lambda index, _: index < count, body, start, parallel_iterations=1)
        return tf.nest.map_structure(lambda array: array.stack(), written)

    return tf.function(loop, jit_compile=uses_xla, autograph=False)


def _empty_results(targets: Sequence[Target], metrics: Iterable[str], steps: int, rows: int) -> StepResult:
    def scalars() -> Any:
        return tf.TensorArray(tf.float32, steps, element_shape=())

    predictions = {
        target.key: tf.TensorArray(target.dtype, steps, element_shape=(rows, *target.shape)) for target in targets
    }
    return StepResult(scalars(), predictions, {name: scalars() for name in metrics})
