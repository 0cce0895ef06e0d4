"""Named arrays in safetensors files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from dlcli.rundir.directory import RunDir
from dlcli.rundir.files import write_bytes


def write_tensors(path: Path, tensors: Mapping[str, NDArray[Any]], metadata: dict[str, str] | None = None) -> None:
    contiguous = {name: np.asarray(array, order="C") for name, array in tensors.items()}
    write_bytes(path, safetensors.numpy.save(contiguous, metadata))


def read_weights(run: RunDir, path: Path | None = None) -> dict[str, NDArray[Any]]:
    with run.reading(path or run.weights) as file:
        return safetensors.numpy.load_file(file)
