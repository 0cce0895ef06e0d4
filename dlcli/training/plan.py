"""How a run executes. These choices change its rounding, so they follow rules and never a stopwatch."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from dlcli.config.schema import Runtime, Training
from dlcli.data.table import Array
from dlcli.model.cost import Cost
from dlcli.rundir.record import Plan
from dlcli.training.shard_rule import cut_lengths, shard_count, shard_sizes, simulated_batches, step_seconds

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
SAVED_PER_UPDATED_WEIGHT = 2e-9  # where it compiles the optimizer's update alone
COMPILE_UPDATE_PER_LAYER = 0.02
COMPILE_RECURRENCE = 2.0
TYPICAL_EPOCHS = 10
SAVED_BY_SHARDS = 0.3  # of the time that a step takes on one core
SHARD_SETUP_PER_LAYER = 0.01  # seconds, for each shard
SHORTEST_CUT_STEP_SECONDS = 5e-4  # a shorter step gains more from staying in one XLA loop
ONE_CORE_PARAMETERS = 500_000  # fewer are updated in less time than other threads take to wake
SCORING_ACTIVATIONS = {"cpu": 4e6, "gpu": 1e8}  # in one batch that is predicted
SCORING_BYTES = {"cpu": 1e9, "gpu": 4e9}  # the most that one batch may take while it is predicted
INNER_COPIES = 8  # of an attention matrix, with its masks and softmax, as measured under ONNX Runtime


class CutText(NamedTuple):
    """An input whose padding makes no difference."""

    longest: int
    counts: Array  # of the tokens in a sample of the training rows
    is_read_in_training: bool  # and not only by a frozen backbone


@dataclass(frozen=True)
class Workload:
    """What a plan depends on, besides the config."""

    device: str
    replicas: int
    rows: int
    row_bytes: int  # of inputs, labels and predictions
    parameters: int
    xla_obstacle: str | None  # why XLA cannot run this job
    batch_hooks: bool
    batch_bound_loss: bool  # whether the loss of a row depends on its batch
    cost: Cost
    cores: int = 1  # the small devices that shards can run on
    can_split: Callable[[], bool] = lambda: False  # asked only where shards would pay, since it may try the model
    texts: Mapping[str, CutText] = field(default_factory=dict)  # those whose padding may be cut, by their keys


def choose_compile(runtime: Runtime, training: Training, work: Workload) -> str:
    if runtime.compile == "xla" and work.xla_obstacle:
        raise runtime.error(("runtime", "compile"), f"{work.xla_obstacle}. Use compile: auto or graph.")
    if runtime.compile != "auto":
        return runtime.compile
    cost = work.cost
    if work.xla_obstacle or (work.device == "cpu" and cost.convolutions):
        return "graph"  # XLA's CPU convolutions are several times slower than oneDNN's
    saved = (
        cost.layers * SAVED_PER_LAYER
        + cost.recurrent_steps * SAVED_PER_RECURRENT_STEP
        + (work.parameters + training.batch_size * cost.activations) * SAVED_PER_ELEMENT
    )
    return "xla" if _steps(training, work) * saved > _compile_seconds(cost) else "graph"


def _steps(training: Training, work: Workload) -> int:
    return training.epochs * (work.rows // training.batch_size)


def _compile_seconds(cost: Cost) -> float:
    return COMPILE_BASE + cost.layers * COMPILE_PER_LAYER


def make_plan(
    runtime: Runtime, training: Training, work: Workload, precision: str, strategy: str, threads: int
) -> Plan:
    batch = training.batch_size
    mode = choose_compile(runtime, training, work)
    longest = 1 if mode == "eager" or work.batch_hooks else _longest_block(work, batch)
    steps = max(work.rows // batch, 1)
    block_steps = math.ceil(steps / math.ceil(steps / longest))  # so that the last block needs little padding
    keeps_batches = work.batch_bound_loss or work.replicas > 1  # neither can take smaller ones if memory runs out
    scoring = batch if keeps_batches else max(batch, scoring_rows(work.device, work.cost))
    plan = Plan(mode, precision, strategy, work.replicas, threads, block_steps, scoring, cut_inputs=list(work.texts))
    if mode == "eager":
        return plan
    batches = _text_batches(training, work)
    plan = _with_shards(plan, runtime, training, work, batches)
    plan = _with_lengths(plan, training, work, batches)
    return _with_compiled_parts(plan, runtime, training, work)


def _typical_steps(training: Training, work: Workload) -> int:
    """Not the job's own, so that a short run which is then extended trains as a long one would have."""
    return TYPICAL_EPOCHS * (work.rows // training.batch_size)


def _job_seconds(training: Training, work: Workload) -> float:
    return _typical_steps(training, work) * step_seconds(work.cost, training.batch_size)


def _text_batches(training: Training, work: Workload) -> dict[str, Array]:
    """Simulated batches of the texts that training would cut."""
    if work.device == "cpu" and step_seconds(work.cost, training.batch_size) < SHORTEST_CUT_STEP_SECONDS:
        return {}
    counts = {key: text.counts for key, text in work.texts.items() if text.is_read_in_training}
    return simulated_batches(counts, training.batch_size) if counts and _steps(training, work) else {}


def _with_shards(
    plan: Plan, runtime: Runtime, training: Training, work: Workload, batches: Mapping[str, Array]
) -> Plan:
    cost = work.cost
    mode = plan.compile
    if mode == "xla" and batches and not cost.recurrent_steps and runtime.compile == "auto":
        mode = "graph"  # as fast on shards, and it need not compile for each length
    is_only_products = not (cost.recurrent_steps or cost.convolutions or batches)  # which XLA's own threads share well
    if mode == "xla" and (is_only_products or cost.batch_norms):  # compiled shards cannot join their statistics
        return plan
    count = shard_count(cost, training.batch_size, work.cores, cuts_texts=bool(batches))
    setup = _compile_seconds(cost) if mode == "xla" else count * cost.layers * SHARD_SETUP_PER_LAYER
    if count == 1 or SAVED_BY_SHARDS * _job_seconds(training, work) < setup or not work.can_split():
        return plan
    sizes = shard_sizes(training.batch_size, count, batches)
    return replace(plan, compile=mode, shards=sizes, updates_on_one_core=work.parameters < ONE_CORE_PARAMETERS)


def _with_lengths(plan: Plan, training: Training, work: Workload, batches: Mapping[str, Array]) -> Plan:
    lengths = {}
    for key, counts in batches.items():
        # XLA compiles for each length, and each must earn that back.
        price = _compile_seconds(work.cost) / _job_seconds(training, work) if plan.compile == "xla" else 0.0
        chosen = cut_lengths(counts, work.texts[key].longest, plan.shards or [training.batch_size], price)
        if len(chosen) > 1:
            lengths[key] = chosen
    if lengths and work.replicas > 1:  # within one call, the replicas can only exchange tensors of one shape
        plan = replace(plan, block_steps=1)
    return replace(plan, lengths=lengths)


def _with_compiled_parts(plan: Plan, runtime: Runtime, training: Training, work: Workload) -> Plan:
    """What XLA compiles by itself, where it does not compile the whole step."""
    if plan.compile == "xla":
        return replace(plan, compiles_update=bool(plan.shards))
    if runtime.compile != "auto" or work.replicas > 1 or work.device != "cpu":
        return plan
    steps = _typical_steps(training, work)
    update_seconds = COMPILE_BASE + work.cost.layers * COMPILE_UPDATE_PER_LAYER
    saved_in_recurrence = steps * work.cost.recurrent_steps * SAVED_PER_RECURRENT_STEP
    return replace(
        plan,
        compiles_update=steps * work.parameters * SAVED_PER_UPDATED_WEIGHT > update_seconds,
        compiles_recurrence=saved_in_recurrence > COMPILE_RECURRENCE and not plan.lengths,
    )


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
