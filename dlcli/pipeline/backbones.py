"""Runs a frozen backbone once over all the rows, so that training need not run it in each epoch."""

import hashlib

import numpy as np

from dlcli import cache
from dlcli.data.table import Array
from dlcli.encoding.dataset import Allocator
from dlcli.events import progress
from dlcli.inference.batching import in_batches
from dlcli.inference.traced import TracedModel
from dlcli.model.cost import cost
from dlcli.model.node import Node
from dlcli.pipeline.setup import Job
from dlcli.training.plan import scoring_rows

PIECE_ROWS = 64  # between two reports of progress


def backbone_vectors(job: Job, node: Node) -> Array:
    """Its vector for every row. Where it reads an input directly, they are cached for later runs on the same data."""
    dataset = job.dataset
    rows = np.sort(np.concatenate(list(dataset.splits.values())))
    source = node.sources[0]
    if not source.is_input or not source.raw_input:
        return _compute(job, node, rows)
    digest = hashlib.sha256(repr((job.plan.precision, job.graph.presets)).encode())
    for array in (rows, dataset.arrays[source.raw_input.key], *(weight.numpy() for weight in node.layer.weights)):
        digest.update(np.ascontiguousarray(array).data)
    file = cache.entry(digest.hexdigest(), ".npy", lambda path: np.save(path, _compute(job, node, rows)))
    return np.load(file, mmap_mode="r").view(np.ndarray)


def _compute(job: Job, node: Node, rows: Array) -> Array:
    allocate = Allocator(job.config.runtime.memory_bytes / 4)
    vectors = allocate((len(job.dataset.table), node.tensor.shape[-1]), np.float32)
    traced = TracedModel(job.graph.intermediate_model(node), ["vector"], job.config, job.plan.cut_inputs)
    forward = in_batches(traced, scoring_rows(job.devices.kind, cost([node])), job.padding)
    rows = job.padding.sorted_examples(job.dataset, rows)
    with progress(f"Running {node.name} once", len(rows)) as advance:
        for piece in np.array_split(rows, len(rows) // PIECE_ROWS + 1):
            vectors[piece] = forward(job.dataset.inputs(piece))["vector"]
            advance(len(piece))
    return vectors
