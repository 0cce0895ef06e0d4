"""How a run executes. These choices change its rounding, so they follow rules and never a stopwatch."""

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dlcli.config.schema import Config

BLOCK_BYTES = 8 << 20
MAX_BLOCK_STEPS = 1024
# Multiplications in one compiled call: about a fifth of a second, so that progress and Ctrl-C stay prompt.
BLOCK_MULTIPLIES = {"cpu": 4e9, "gpu": 2e11}
# Seconds that XLA saves in each step, and takes to compile. benchmarks/plan.py checks the rule.
SAVED_PER_LAYER, SAVED_PER_RECURRENT_STEP, SAVED_PER_ELEMENT = 30e-6, 70e-6, 2e-9
COMPILE_BASE, COMPILE_PER_LAYER = 0.35, 0.08
SCORING_BYTES = {"cpu": 1e9, "gpu": 4e9}  # the most that one batch may take while it is predicted
INNER_COPIES = 8  # of an attention matrix, with its masks and softmax, as measured under ONNX Runtime


@dataclass
class Plan:
    compile: str  # xla, graph or eager
    precision: str
    strategy: str
    replicas: int
    threads: int
    block_steps: int
    scoring_rows: int

    def describe(self) -> str:
        how = {"xla": "XLA", "graph": "plain graph", "eager": "eager"}[self.compile]
        return f"{how}, {self.precision}, blocks of {self.block_steps} step{'s' * (self.block_steps > 1)}"


@dataclass(frozen=True)
class Workload:
    device: str
    replicas: int
    rows: int
    row_bytes: int  # of inputs, labels and predictions
    parameters: int
    supports_jit: bool
    batch_hooks: bool
    batch_bound_loss: bool  # whether the loss of a row depends on its batch
    layers: int
    multiplies: int  # this and what follows are for one row's forward pass
    activations: int
    recurrent_steps: int
    convolutions: int
    largest_inner: int = 0  # values in the largest tensor inside a layer, such as an attention matrix


def choose_compile(config: Config, work: Workload) -> str:
    stated = config.runtime.compile
    if stated == "eager":
        return stated
    if work.replicas > 1 or not work.supports_jit or (work.device == "gpu" and config.runtime.deterministic):
        return "graph"
    if stated != "auto":
        return stated
    if work.device == "cpu" and work.convolutions:
        return "graph"  # XLA's CPU convolutions are several times slower than oneDNN's
    steps = config.training.epochs * (work.rows // config.training.batch_size)
    saved = (
        work.layers * SAVED_PER_LAYER
        + work.recurrent_steps * SAVED_PER_RECURRENT_STEP
        + (work.parameters + config.training.batch_size * work.activations) * SAVED_PER_ELEMENT
    )
    return "xla" if steps * saved > COMPILE_BASE + work.layers * COMPILE_PER_LAYER else "graph"


def make_plan(config: Config, work: Workload, precision: str, strategy: str, threads: int) -> Plan:
    batch, mode = config.training.batch_size, choose_compile(config, work)
    effort = work.multiplies + 10 * work.activations + 1
    step_effort = batch * effort + 5 * work.parameters + 2e5 * (work.layers + work.recurrent_steps)
    longest = int(
        min(MAX_BLOCK_STEPS, BLOCK_MULTIPLIES[work.device] / step_effort, BLOCK_BYTES / (batch * work.row_bytes))
    )
    if mode == "eager" or work.batch_hooks:
        longest = 1
    steps = max(work.rows // batch, 1)
    even = math.ceil(steps / math.ceil(steps / max(longest, 1)))  # so that the last block needs little padding
    scoring = batch if work.batch_bound_loss else max(batch, scoring_rows(work.device, vars(work)))
    return Plan(mode, precision, strategy, work.replicas, threads, even, scoring)


def scoring_rows(device: str, cost: dict[str, int]) -> int:
    """A batch for predicting: large enough to hide each call's cost, small enough for the cache and the memory."""
    rows = min(
        (4e6 if device == "cpu" else 1e8) / (cost["activations"] + 1),
        5 * BLOCK_MULTIPLIES[device] / (cost["multiplies"] + 1),
    )
    row_bytes = 4 * (cost["activations"] + INNER_COPIES * cost["largest_inner"] + 1)
    fitting_memory = max(SCORING_BYTES[device] / row_bytes, 1)
    return int(min(max(rows, 4), 4096, fitting_memory))


def automatic_precision(device: str, capability: tuple[int, int], batch_size: int, cost: dict[str, int]) -> str:
    """Half precision only pays where large matrix products fill the step."""
    if batch_size * cost["multiplies"] < 2e7 * max(1, cost["layers"] / 4):
        return "float32"
    if device == "gpu":
        return "mixed_bfloat16" if capability >= (8, 0) else "mixed_float16" if capability >= (7, 0) else "float32"
    if not cost["convolutions"] and cost["multiplies"] < 200 * cost["activations"]:
        return "float32"  # on a CPU, converting so many activations costs more than the products gain
    with suppress(OSError):
        if not cost["recurrent_steps"] and any(
            flag in Path("/proc/cpuinfo").read_text() for flag in ("avx512_bf16", "amx_bf16")
        ):
            return "mixed_bfloat16"
    return "float32"
