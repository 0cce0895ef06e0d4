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

from dlcli import backend, machine
from dlcli.config.schema import Config
from dlcli.errors import InputError, JobError
from dlcli.events import log

VERSIONS = {"tensorflow": tf.__version__, "keras": keras.__version__}
_LOST = (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError, tf.errors.DeadlineExceededError)


@dataclass
class Devices:
    kind: str  # cpu or gpu
    name: str  # single, mirrored or multi_worker
    strategy: Any
    threads: int
    is_chief: bool = True

    @property
    def replicas(self) -> int:
        return self.strategy.num_replicas_in_sync

    def describe(self) -> str:
        where = f"the CPU ({self.threads} threads)" if self.kind == "cpu" else "the GPU"
        return where if self.name == "single" else f"{self.replicas} {self.kind.upper()} devices ({self.name})"

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Variables made here live on every device."""
        with self.strategy.scope() if self.name != "single" else self.placed():
            yield

    def placed(self) -> Any:
        return tf.device("/CPU:0" if self.kind == "cpu" and self.name == "single" and gpus() else None)

    @cached_property
    def _gather(self) -> Callable[[Any], Any]:
        def gather(value: Any) -> Any:
            every = self.strategy.run(
                lambda: tf.distribute.get_replica_context().all_gather(tf.identity(value)[None], 0)
            )
            return self.strategy.experimental_local_results(every)[0]

        return tf.function(gather, autograph=False)

    def from_all(self, value: int) -> list[int]:
        """Every worker's value, so that all of them decide alike."""
        return self._gather(tf.constant(value, tf.int64)).numpy().tolist() if self.name == "multi_worker" else [value]

    def require_same(self, what: str, value: object) -> None:
        if len(set(self.from_all(int(hashlib.sha256(repr(value).encode()).hexdigest()[:15], 16)))) > 1:
            raise InputError(f"The workers do not all have the same {what}. Give each the same files and command.")

    def separate_seeds(self, model: Any) -> None:
        """Replicas start from one random state, and would all draw the same dropout masks."""
        if self.replicas == 1:
            return
        ids = self.strategy.experimental_distribute_values_from_function(
            lambda context: context.replica_id_in_sync_group
        )
        for variable in (variable for variable in model.variables if variable.name == "seed_generator_state"):
            copies = self.strategy.experimental_local_results(variable.value)
            for replica, copy in zip(self.strategy.experimental_local_results(ids), copies, strict=True):
                copy.assign_add(tf.cast([replica * 7919, 0], copy.dtype))

    @contextmanager
    def explaining(self, batch_size: int) -> Iterator[None]:
        try:
            yield
        except tf.errors.ResourceExhaustedError as error:
            raise JobError(
                f"The {self.kind.upper()} ran out of memory. Try training.batch_size={max(batch_size // 2, 1)}, "
                "with optimizer.gradient_accumulation_steps=2 for the same effect, or mixed precision."
            ) from error
        except tf.errors.OpError as error:
            if self.name == "multi_worker" and (isinstance(error, _LOST) or "ollective" in error.message):
                raise LostWorker("Lost contact with another worker, so training has stopped.") from error
            cause = re.sub(r"(?s).*\n\n|\s*\[\[.*", "", error.message.strip())  # less the stack and the node
            raise JobError(f"TensorFlow failed: {cause[:500]}") from error


class LostWorker(JobError):
    pass


def gpus() -> list[Any]:
    with backend.quiet():
        return tf.config.get_visible_devices("GPU")


def start(config: Config, threads: int | None = None) -> Devices:
    """Threads and logical devices can only be set before TensorFlow's first operation in a process."""
    runtime, found = config.runtime, gpus()
    if runtime.device == "gpu" and not found:
        raise config.error(
            ("runtime", "device"),
            "TensorFlow sees no GPU. Install the 'gpu' extra and the NVIDIA driver, or use device: cpu.",
        )
    kind = "gpu" if found and runtime.device != "cpu" else "cpu"
    replicas = runtime.replicas or (len(found) if kind == "gpu" else 1)
    cluster = _cluster(config)
    name = runtime.strategy
    if name == "auto" and cluster:
        name = "multi_worker"
    elif name in ("auto", "mirrored"):
        name = "mirrored" if replicas > 1 else "single"
    if kind == "gpu" and replicas > len(found):
        raise config.error(("runtime", "replicas"), f"asked for {replicas} GPUs, but TensorFlow sees {len(found)}.")
    if name == "single" and (runtime.replicas or 1) > 1:
        raise config.error(("runtime", "replicas"), "several replicas need strategy: mirrored.")
    if name == "multi_worker" and not cluster:
        raise config.error(("runtime", "strategy"), "multi_worker takes its cluster from TF_CONFIG, which is not set.")
    threads = threads or machine.usable_cpus()
    with suppress(RuntimeError):  # an earlier run has started TensorFlow
        tf.config.threading.set_intra_op_parallelism_threads(threads)
        if kind == "cpu":
            tf.config.threading.set_inter_op_parallelism_threads(1 if name == "single" else 0)
            tf.config.set_visible_devices([], "GPU")
        if kind == "cpu" and name == "mirrored":
            tf.config.set_logical_device_configuration(
                tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * replicas
            )
    threads = tf.config.threading.get_intra_op_parallelism_threads() or threads
    backend.reuse_freed_memory()
    if runtime.deterministic and kind == "gpu":
        tf.config.experimental.enable_op_determinism()
    if name == "multi_worker":
        log.info("Joining the cluster in TF_CONFIG: this waits until every worker has started")
    with backend.quiet():
        if name == "multi_worker":
            try:
                strategy = _strategy(())
            except (RuntimeError, ValueError, tf.errors.OpError) as error:
                raise JobError(f"Cannot join the cluster in TF_CONFIG: {error}") from error
            return Devices(kind, name, strategy, threads, strategy.extended.should_checkpoint)
        logical = tf.config.list_logical_devices(kind.upper())
        if name == "single":
            return Devices(kind, name, tf.distribute.get_strategy(), threads)
        if len(logical) < replicas:
            raise config.error(
                ("runtime", "replicas"),
                f"this process started TensorFlow with {len(logical)} device(s). Use a new process for {replicas}.",
            )
        return Devices(kind, name, _strategy(tuple(device.name for device in logical[:replicas])), threads)


@cache
def _strategy(devices: tuple[str, ...]) -> Any:
    """One for each process: a second would reuse the first one's collective keys. No devices means the cluster."""
    return tf.distribute.MirroredStrategy(list(devices)) if devices else tf.distribute.MultiWorkerMirroredStrategy()


def _cluster(config: Config) -> bool:
    if config.runtime.strategy not in ("auto", "multi_worker") or not (text := os.environ.get("TF_CONFIG", "").strip()):
        return False
    try:
        stated = json.loads(text)
        return bool(stated and stated["cluster"][stated["task"]["type"]][int(stated["task"]["index"])])
    except (ValueError, LookupError, TypeError) as error:
        example = '{"cluster": {"worker": ["host1:2222", "host2:2222"]}, "task": {"type": "worker", "index": 0}}'
        raise InputError(
            f"TF_CONFIG is not a cluster that holds this task ({error!r}). Expected JSON such as {example}."
        ) from error


def gpu_capability() -> tuple[int, int]:
    return min(tf.config.experimental.get_device_details(gpu).get("compute_capability", (0, 0)) for gpu in gpus())
