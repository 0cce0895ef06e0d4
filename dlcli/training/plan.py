"""How a run executes. These choices change its rounding, so they follow rules and never a stopwatch."""

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dlcli.config.schema import Runtime, Training
from dlcli.model.cost import Cost
from dlcli.rundir.record import Plan

BLOCK_BYTES = 8 << 20
MAX_BLOCK_STEPS = 1024
# Multiplications in one compiled call: about a fifth of a second, so that progress and Ctrl-C stay prompt.
BLOCK_MULTIPLIES = {"cpu": 4e9, "gpu": 2e11}
# Seconds that XLA saves in each step, and takes to compile. benchmarks/plan.py checks the rule.
SAVED_PER_LAYER = 30e-6
SAVED_PER_RECURRENT_STEP = 70e-6
SAVED_PER_ELEMENT = 2e-9
COMPILE_BASE = 0.35
COMPILE_PER_LAYER = 0.08
SCORING_ACTIVATIONS = {"cpu": 4e6, "gpu": 1e8}  # in one batch that is predicted
SCORING_BYTES = {"cpu": 1e9, "gpu": 4e9}  # the most that one batch may take while it is predicted
INNER_COPIES = 8  # of an attention matrix, with its masks and softmax, as measured under ONNX Runtime


@dataclass(frozen=True)
class Workload:
    """What a plan depends on, besides the config."""

    device: str
    replicas: int
    rows: int
    row_bytes: int  # of inputs, labels and predictions
    parameters: int
    supports_jit: bool
    batch_hooks: bool
    batch_bound_loss: bool  # whether the loss of a row depends on its batch
    cost: Cost


def choose_compile(runtime: Runtime, training: Training, work: Workload) -> str:
    if runtime.compile == "eager":
        return "eager"
    if work.replicas > 1 or not work.supports_jit or (work.device == "gpu" and runtime.deterministic):
        return "graph"
    if runtime.compile != "auto":
        return runtime.compile
    cost = work.cost
    if work.device == "cpu" and cost.convolutions:
        return "graph"  # XLA's CPU convolutions are several times slower than oneDNN's
    steps = training.epochs * (work.rows // training.batch_size)
    saved = (
        cost.layers * SAVED_PER_LAYER
        + cost.recurrent_steps * SAVED_PER_RECURRENT_STEP
        + (work.parameters + training.batch_size * cost.activations) * SAVED_PER_ELEMENT
    )
    return "xla" if steps * saved > COMPILE_BASE + cost.layers * COMPILE_PER_LAYER else "graph"


def make_plan(
    runtime: Runtime, training: Training, work: Workload, precision: str, strategy: str, threads: int
) -> Plan:
    batch = training.batch_size
    mode = choose_compile(runtime, training, work)
    longest = 1 if mode == "eager" or work.batch_hooks else _longest_block(work, batch)
    steps = max(work.rows // batch, 1)
    block_steps = math.ceil(steps / math.ceil(steps / longest))  # so that the last block needs little padding
    scoring = batch if work.batch_bound_loss else max(batch, scoring_rows(work.device, work.cost))
    return Plan(mode, precision, strategy, work.replicas, threads, block_steps, scoring)


def _longest_block(work: Workload, batch: int) -> int:
    cost = work.cost
    row_effort = cost.multiplies + 10 * cost.activations + 1
    step_effort = batch * row_effort + 5 * work.parameters + 2e5 * (cost.layers + cost.recurrent_steps)
    by_time = BLOCK_MULTIPLIES[work.device] / step_effort
    by_memory = BLOCK_BYTES / (batch * work.row_bytes)
    return max(int(min(MAX_BLOCK_STEPS, by_time, by_memory)), 1)


def scoring_rows(device: str, cost: Cost) -> int:
    """A batch for predicting: large enough to hide each call's cost, small enough for the cache and the memory."""
    by_cache = SCORING_ACTIVATIONS[device] / (cost.activations + 1)
    by_time = 5 * BLOCK_MULTIPLIES[device] / (cost.multiplies + 1)
    row_bytes = 4 * (cost.activations + INNER_COPIES * cost.largest_inner + 1)
    by_memory = max(SCORING_BYTES[device] / row_bytes, 1)
    return int(min(max(min(by_cache, by_time), 4), 4096, by_memory))


def automatic_precision(device: str, capability: tuple[int, int], batch_size: int, cost: Cost) -> str:
    """Half precision only pays where large matrix products fill the step."""
    if batch_size * cost.multiplies < 2e7 * max(1, cost.layers / 4):
        return "float32"
    if device == "gpu":
        if capability >= (8, 0):
            return "mixed_bfloat16"
        return "mixed_float16" if capability >= (7, 0) else "float32"
    if not cost.convolutions and cost.multiplies < 200 * cost.activations:
        return "float32"  # on a CPU, converting so many activations costs more than the products gain
    return "mixed_bfloat16" if not cost.recurrent_steps and _cpu_has_bfloat16() else "float32"


def _cpu_has_bfloat16() -> bool:
    with suppress(OSError):
        flags = Path("/proc/cpuinfo").read_text()
        return "avx512_bf16" in flags or "amx_bf16" in flags
    return False
