"""Writes a workload into a folder: config.yaml and its data for dlcli, and the same job for the scripts.

Usage: prepare.py WORKLOAD FOLDER [EPOCHS], then `dlcli train FOLDER/config.yaml`.
"""

import csv
import json
import sys
from pathlib import Path

import numpy as np
from common import data_folder, write_config
from workload_data import SOURCES, Rows
from workloads import WORKLOADS, Workload

from dlcli.config.load import load_config
from dlcli.pipeline.data import load_data

EPOCHS = 5


def prepare(workload: Workload, folder: Path, epochs: int = EPOCHS) -> Path:
    """Returns the path of the config."""
    source = SOURCES[workload.data]
    rows = source.read(data_folder(), workload.rows)
    folder.mkdir(parents=True, exist_ok=True)
    config = write_config(folder / "config.yaml", dlcli_config(workload, epochs))
    layers = workload.layers
    if source.is_text:
        _write_texts(folder / "train.csv", rows.x_train, rows.y_train)
        _write_texts(folder / "test.csv", rows.x_test, rows.y_test)
        rows, vocabulary = _as_dlcli_encodes(config)
        layers = [layer | {"input_dim": vocabulary} if "input_dim" in layer else layer for layer in layers]
    arrays = rows._asdict()
    if source.target == "input":
        del arrays["y_train"], arrays["y_test"]
    np.savez(folder / "data.npz", **arrays)
    job = {
        "layers": layers,
        "optimizer": workload.optimizer,
        "batch_size": workload.batch_size,
        "has_classes": source.target in ("class", "mask"),
        "is_text": source.is_text,
    }
    (folder / "job.json").write_text(json.dumps(job))
    return config


def dlcli_config(workload: Workload, epochs: int = EPOCHS) -> dict:
    source = SOURCES[workload.data]
    data = {"path": "data.npz", "target": "y", "split": {"validation": 0}, "columns": source.columns}
    if source.is_text:
        data |= {"path": "train.csv", "split": {"validation": 0, "test": "test.csv"}}
    if source.target == "input":
        data["target"] = "x"
    config = {
        "data": data,
        "model": {"layers": workload.layers},
        "optimizer": workload.optimizer,
        "training": {"epochs": epochs, "batch_size": workload.batch_size},
    }
    # The same loss and metric as the scripts have.
    if source.target == "mask":
        config["metrics"] = ["accuracy"]
    elif source.target != "class":
        config |= {"loss": "mse", "metrics": ["mae"]}
    return json.loads(json.dumps(config))  # a layer that is listed twice would be written as a YAML alias


def _write_texts(path, texts, labels):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["x", "y"])
        writer.writerows(zip(texts, labels, strict=True))


def _as_dlcli_encodes(config):
    """The token ids and class numbers that dlcli trains on, and how many different ids there can be."""
    dataset = load_data(load_config(config)).dataset
    ids = dataset.arrays["x"]
    classes = dataset.labels["y"]
    train = dataset.splits["train"]
    test = dataset.splits["test"]
    return Rows(ids[train], classes[train], ids[test], classes[test]), dataset.encoding.columns["x"].id_count


if __name__ == "__main__":
    print(prepare(WORKLOADS[sys.argv[1]], Path(sys.argv[2]), *map(int, sys.argv[3:])))
