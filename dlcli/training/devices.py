"""The devices that train: one, several on this machine, or several machines."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import keras
import tensorflow as tf

from dlcli import backend, machine, placement
from dlcli.config.schema import Config
from dlcli.errors import InputError, JobError
from dlcli.events import log
from dlcli.out_of_memory import allocating_weights, is_out_of_memory, no_batch_fits
from dlcli.patches.random_state import SEED_STRIDE, seed_states
from dlcli.placement import gpus
from dlcli.training import cores

VERSIONS = {"tensorflow": tf.__version__, "keras": keras.__version__}
_CONNECTION_ERRORS = (
    tf.errors.UnavailableError,
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.DeadlineExceededError,
)
_INT64_HEX_DIGITS = 15  # as many as always fit
_MAX_CAUSE_LENGTH = 500
_STACK_AND_NODE = re.compile(r"(?s).*\n\n|\s*\[\[.*")  # what stands before and after the cause in an error's message


@dataclass
class Devices:
    """Where a job trains, and the `tf.distribute` strategy that spreads it there."""

    kind: str  # cpu or gpu
    name: str  # single, mirrored or multi_worker
    strategy: Any
    threads: int
    is_chief: bool = True

    @property
    def replicas(self) -> int:
        return self.strategy.num_replicas_in_sync

    def describe(self) -> str:
        if self.name != "single":
            return f"{self.replicas} {self.kind.upper()} devices ({self.name})"
        return f"the CPU ({self.threads} threads)" if self.kind == "cpu" else "the GPU"

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Variables made here live on every device."""
        scope = self.placed() if self.name == "single" else self.strategy.scope()
        with scope, allocating_weights():
            yield

    def placed(self) -> Any:
        """Keeps a job on the CPU where TensorFlow would pick a GPU that an earlier job made visible."""
        return placement.placed(self.kind if self.name == "single" else "auto")

    @cached_property
    def _all_gather(self) -> Callable[[Any], Any]:
        def all_gather(value: Any) -> Any:
            def on_replica() -> Any:
                return tf.distribute.get_replica_context().all_gather(tf.identity(value)[None], 0)

            return self.strategy.experimental_local_results(self.strategy.run(on_replica))[0]

        return tf.function(all_gather, autograph=False)

    def from_all(self, value: int) -> list[int]:
        """Every worker's value, so that all of them decide alike."""
        if self.name != "multi_worker":
            return [value]
        return self._all_gather(tf.constant(value, tf.int64)).numpy().tolist()

    def require_same(self, what: str, value: object) -> None:
        digest = hashlib.sha256(repr(value).encode()).hexdigest()
        digests = self.from_all(int(digest[:_INT64_HEX_DIGITS], 16))
        if len(set(digests)) > 1:
            raise InputError(f"The workers do not all have the same {what}. Give each the same files and command.")

    def separate_seeds(self, model: Any) -> None:
        """Replicas start from one random state, and would all draw the same dropout masks."""
        if self.replicas == 1:
            return
        ids = self.strategy.experimental_distribute_values_from_function(
            lambda context: context.replica_id_in_sync_group
        )
        for variable in seed_states(model):
            copies = self.strategy.experimental_local_results(variable.value)
            for replica, copy in zip(self.strategy.experimental_local_results(ids), copies, strict=True):
                copy.assign_add(tf.cast([replica * SEED_STRIDE, 0], copy.dtype))

    @contextmanager
    def translate_errors(self, batch_size: int) -> Iterator[None]:
        """Turns TensorFlow's errors into messages."""
        try:
            yield
        except MemoryError as error:
            raise _out_of_memory("machine", batch_size, "a lower runtime.memory") from error
        except tf.errors.OpError as error:
            if is_out_of_memory(error):
                raise _out_of_memory(self.kind.upper(), batch_size, "mixed precision") from error
            is_about_a_collective = "Collective" in error.message or "collective" in error.message
            if self.name == "multi_worker" and (isinstance(error, _CONNECTION_ERRORS) or is_about_a_collective):
                raise LostWorker("Lost contact with another worker, so training has stopped.") from error
            raise JobError(f"TensorFlow failed: {cause_of(error)}") from error


class LostWorker(JobError):
    """Another machine of the cluster has stopped, or cannot be reached."""


def cause_of(error: Any) -> str:
    """The part of a TensorFlow error's message that says what went wrong."""
    return _STACK_AND_NODE.sub("", error.message.strip())[:_MAX_CAUSE_LENGTH]


def _out_of_memory(where: str, batch_size: int, alternative: str) -> JobError:
    if batch_size == 1:
        return no_batch_fits("while training on a single row")
    return JobError(
        f"The {where} ran out of memory while training. Try training.batch_size={batch_size // 2}, with"
        f" optimizer.gradient_accumulation_steps=2 (or twice what it is) for the same effect, or {alternative}."
    )


def start(config: Config, threads: int | None = None, is_resumed: bool = False) -> Devices:
    """Choose the devices that the config asks for, and start TensorFlow on them."""
    gpu_count = len(gpus())
    kind = _device_kind(config, gpu_count)
    replicas = config.runtime.replicas or (gpu_count if kind == "gpu" else 1)
    in_cluster = _is_in_cluster(config)
    if kind == "gpu" and replicas > gpu_count:
        raise config.error(("runtime", "replicas"), f"asked for {replicas} GPUs, but TensorFlow sees {gpu_count}.")
    name = _strategy_name(config, replicas, in_cluster)
    if name == "multi_worker":
        _check_worker_replicas(config, gpu_count if kind == "gpu" else 1, is_resumed)
    placement.prepare(kind)
    threads = _configure_tensorflow(kind, name, replicas, threads or machine.usable_cpus())
    backend.reuse_freed_memory()
    if config.runtime.deterministic and kind == "gpu":
        tf.config.experimental.enable_op_determinism()
    if name == "multi_worker":
        strategy = _join_cluster()
        return Devices(kind, name, strategy, threads, is_chief=strategy.extended.should_checkpoint)
    with backend.quiet():
        available = [device.name for device in tf.config.list_logical_devices(kind.upper())]
        if name == "single":
            return Devices(kind, name, tf.distribute.get_strategy(), threads)
        if len(available) < replicas:
            raise config.error(
                ("runtime", "replicas"),
                f"this process started TensorFlow with {len(available)} device(s). Use a new process for {replicas}.",
            )
        return Devices(kind, name, _mirrored_strategy(tuple(available[:replicas])), threads)


def _device_kind(config: Config, gpu_count: int) -> str:
    if config.runtime.device == "gpu" and not gpu_count:
        raise config.error(
            ("runtime", "device"),
            "TensorFlow sees no GPU. Install the 'gpu' extra and the NVIDIA driver, or use device: cpu.",
        )
    return placement.device_kind(config.runtime.device)


def _strategy_name(config: Config, replicas: int, in_cluster: bool) -> str:
    wanted = config.runtime.strategy
    if wanted == "single" and (config.runtime.replicas or 1) > 1:
        raise config.error(("runtime", "replicas"), "several replicas need strategy: mirrored.")
    if wanted == "multi_worker" and not in_cluster:
        raise config.error(("runtime", "strategy"), "multi_worker takes its cluster from TF_CONFIG, which is not set.")
    if in_cluster:
        return "multi_worker"
    return "mirrored" if wanted != "single" and replicas > 1 else "single"


def _check_worker_replicas(config: Config, own_devices: int, is_resumed: bool) -> None:
    """A resumed run only warns, since its config cannot be changed."""
    if config.runtime.replicas in (None, own_devices):
        return
    problem = f"in a cluster, each worker trains on all its GPUs, or else on its CPU: {own_devices} device(s) here"
    if not is_resumed:
        advice = "Leave replicas out, and choose GPUs with CUDA_VISIBLE_DEVICES."
        raise config.error(("runtime", "replicas"), f"{problem}. {advice}")
    log.warning(f"runtime.replicas does not apply: {problem}")


def _configure_tensorflow(kind: str, strategy_name: str, replicas: int, threads: int) -> int:
    """Returns the threads in use. They and the logical devices can only be set before a process's first operation."""
    with suppress(RuntimeError):  # an earlier run has started TensorFlow
        tf.config.threading.set_intra_op_parallelism_threads(threads)
        if kind == "cpu":
            tf.config.threading.set_inter_op_parallelism_threads(threads if strategy_name == "single" else 0)
        if kind == "cpu" and strategy_name == "single":
            cores.start(threads)
        if kind == "cpu" and strategy_name == "mirrored":
            cpu = tf.config.list_physical_devices("CPU")[0]
            tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * replicas)
    return tf.config.threading.get_intra_op_parallelism_threads() or threads


def _join_cluster() -> Any:
    log.info("Joining the cluster in TF_CONFIG: this waits until every worker has started")
    with backend.quiet():
        try:
            return _cluster_strategy()
        except (RuntimeError, ValueError, tf.errors.OpError) as error:
            raise JobError(f"Cannot join the cluster in TF_CONFIG: {error}") from error


# One strategy for each process: a second would reuse the first one's collective keys.
@cache
def _mirrored_strategy(devices: tuple[str, ...]) -> Any:
    return tf.distribute.MirroredStrategy(list(devices))


@cache
def _cluster_strategy() -> Any:
    return tf.distribute.MultiWorkerMirroredStrategy()


def _is_in_cluster(config: Config) -> bool:
    """Whether TF_CONFIG names a cluster, and the config lets this job join it."""
    text = os.environ.get("TF_CONFIG", "").strip()
    if not text or config.runtime.strategy not in ("auto", "multi_worker"):
        return False
    try:
        tf_config = json.loads(text)
        if not tf_config:
            return False
        cluster = tf_config["cluster"]
        task = tf_config["task"]
        address = cluster[task["type"]][int(task["index"])]
        return bool(address)
    except (ValueError, LookupError, TypeError) as error:
        example = '{"cluster": {"worker": ["host1:2222", "host2:2222"]}, "task": {"type": "worker", "index": 0}}'
        raise InputError(
            f"TF_CONFIG is not a cluster that holds this task ({error!r}). Expected JSON such as {example}."
        ) from error


def gpu_capability() -> tuple[int, int]:
    return min(tf.config.experimental.get_device_details(gpu).get("compute_capability", (0, 0)) for gpu in gpus())
