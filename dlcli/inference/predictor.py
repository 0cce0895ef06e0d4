"""A run, opened for prediction: through its checked ONNX model where it has one, else through Keras."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dlcli import machine
from dlcli.config.code import outside_references
from dlcli.config.load import load_config
from dlcli.config.schema import Config
from dlcli.data.table import Array
from dlcli.encoding.encoding import Encoding
from dlcli.encoding.padding import Padding
from dlcli.errors import InputError, listing, suggest
from dlcli.events import log, silenced
from dlcli.inference.batching import Arrays, Forward, in_batches
from dlcli.metrics.names import Metric
from dlcli.metrics.state import ExternalMetric
from dlcli.out_of_memory import allocating_weights
from dlcli.rundir import trust
from dlcli.rundir.directory import JobDir, RunDir
from dlcli.targets.base import Target

if TYPE_CHECKING:
    from dlcli.model.factory import KerasFactory
    from dlcli.model.graph import ModelGraph

DEFAULT_BATCH_ROWS = 32  # for a run that has not recorded how many rows fit
ONNX_FATAL = 4  # the only severity that ONNX Runtime may log


def digest(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def open_config(run: RunDir, trust_code: bool, training: bool = False) -> Config:
    run.record()
    run.refuse_links()
    with run.reading(run.config) as file:
        config = load_config(file, standalone=True)
        if not (config.data and config.model):
            raise ValueError("it has no data or no model")
    require_trust(run, config, trust_code, training)
    return config


def require_trust(run: JobDir[Any], config: Config, trust_code: bool, training: bool) -> None:
    code = outside_references(config, training)
    if code and not trust_code and not trust.is_trusted(run):
        names = listing(name.replace(f"{run.path}{os.sep}", "") for name in code)
        raise InputError(
            f"{run} was not trained on this machine, and it runs code or reads files of its own: {names}. Look at them,"
            " then pass --trust-code."
        )


def onnx_forward(model: bytes, keys: Sequence[str]) -> Forward:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = ONNX_FATAL
    if machine.is_short_of_cpus():  # otherwise it takes a thread for each physical core
        options.intra_op_num_threads = machine.usable_cpus()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", "/nonexistent")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [given.name for given in session.get_inputs()]

    def forward(arrays: Arrays) -> dict[str, Array]:
        outputs = session.run(None, {name: arrays[name] for name in names})
        return dict(zip(keys, outputs, strict=True))

    return forward


class Predictor:
    """A run's config, record and encoding, and its model as a function."""

    def __init__(
        self, run: RunDir, trust_code: bool = False, *, forward: Forward | None = None, use_onnx: bool = True
    ) -> None:
        """`forward` is the run's model, where a job still has it in memory."""
        machine.limit_thread_pools()
        self.run = run
        self._given_forward = forward
        self._use_onnx = use_onnx
        self.config = open_config(run, trust_code)
        self.record = run.record()
        if not run.weights.exists() and self.record.status != "finished":
            raise InputError(
                f"{run} has no weights: it is {run.status()}, and saved none. If it was stopped, run: dlcli resume"
                f" {run}"
            )
        self.encoding = Encoding.load(run)
        with run.reading(run.record_file):
            rows = self.record.prediction_rows or min(DEFAULT_BATCH_ROWS, self.config.training.batch_size)
            self.batch_rows = max(int(rows), 1)
        if self.record.status != "finished":
            log.warning(f"{run} is {run.status()}; using the best weights that it saved")

    @cached_property
    def factory(self) -> "KerasFactory":
        from dlcli import placement
        from dlcli.model.factory import KerasFactory

        placement.prepare(self.config.runtime.device)
        return KerasFactory(self.config, self.record.rules)

    def rebuild(self, file: Path | None = None, device: str | None = None) -> "ModelGraph":
        """The float32 model, from the config and the weights alone: the shipped ones, or those in `file`."""
        from dlcli.model.build import build_model
        from dlcli.rundir.tensors import read_weights

        file = file or self.run.weights
        weights = read_weights(self.run, file)
        with silenced():
            presets = self.run.read_json(self.run.presets) if self.run.presets.exists() else {}
            graph = build_model(self.factory, self.encoding, presets, device)
        with allocating_weights(), self.run.reading(file):
            if differing := weights.keys() ^ graph.variables.keys():
                raise ValueError(f"it does not match config.yaml in {listing(sorted(differing), 3)}")
            graph.assign(weights)
        return graph

    @cached_property
    def graph(self) -> "ModelGraph":
        return self.rebuild()

    @cached_property
    def keras_forward(self) -> Forward:
        return self._forward_of(self.graph)

    def _forward_of(self, graph: "ModelGraph") -> Forward:
        from dlcli.inference.traced import TracedModel

        cut_inputs = self.record.plan.cut_inputs
        traced = TracedModel(graph.model, self.encoding.target_keys, self.config, cut_inputs)
        return in_batches(traced, self.batch_rows, Padding.of(self.encoding, cut_inputs))

    def forward_for(self, split: str | None) -> Forward:
        """A refit has learnt from the validation rows, so those go to the model from before it."""
        if split != "validation" or not self.record.is_refitted:
            return self.forward
        log.info("The shipped model has trained on the validation rows, so this uses the model from before that")
        return self._forward_of(self.rebuild(self.run.validated_weights))

    @cached_property
    def forward(self) -> Forward:
        """Packed arrays to each target's probabilities or values, by the target's key."""
        if self._given_forward:
            return self._given_forward
        if self._use_onnx and self._has_checked_onnx():
            try:
                forward = onnx_forward(self.run.onnx.read_bytes(), self.encoding.target_keys)
                return in_batches(forward, self.batch_rows, Padding.of(self.encoding, self.record.onnx.cut_inputs))
            except Exception as error:  # ONNX Runtime's errors share no base class
                log.info(f"Using Keras, as this ONNX Runtime cannot load the cached model: {error}")
        return self.keras_forward

    def _has_checked_onnx(self) -> bool:
        """Whether the cached model agreed with Keras, and neither it nor the weights have changed since."""
        onnx = self.record.onnx
        return onnx.used and onnx.digests == [digest(self.run.onnx), digest(self.run.weights)]

    def layer_forward(self, name: str) -> Forward:
        from dlcli.inference.traced import TracedModel

        nodes = {node.name: node for node in (*self.graph.inputs, *self.graph.nodes)}
        if name not in nodes:
            raise InputError(f"--layer: there is no layer called '{name}'. {suggest(name, nodes)}")
        return in_batches(TracedModel(self.graph.intermediate_model(nodes[name]), [name], self.config), self.batch_rows)

    def external_metrics(self, target: Target, metrics: Sequence[Metric]) -> Mapping[str, ExternalMetric]:
        if all(metric.formula for metric in metrics):
            return {}
        from dlcli.model.metrics import keras_metrics

        return keras_metrics(self.factory, target, metrics)
