"""What the benchmarks share: the data folder, timed processes and Markdown tables."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import yaml

ROOT = Path(__file__).resolve().parent.parent
DLCLI = [sys.executable, "-m", "dlcli"]


def data_folder() -> Path:
    if not (folder := os.environ.get("DLCLI_TEST_DATA")):
        sys.exit("Set DLCLI_TEST_DATA to the folder of real data that docs/performance.md lists.")
    return Path(folder).resolve()


@dataclass
class Timed:
    seconds: float
    megabytes: float  # peak resident memory
    private_megabytes: float  # the same, less the file cache
    output: str


def timed(command: list, cwd: Path | None = None, env: dict | None = None, timeout: float = 1800) -> Timed:
    peak = private = 0
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), cwd=cwd, env=os.environ | (env or {}), stdout=out, stderr=err
        )
        watched = psutil.Process(process.pid)
        while process.poll() is None:
            try:
                usage = [each.memory_info() for each in (watched, *watched.children())]
                peak = max(peak, sum(each.rss for each in usage))
                private = max(private, sum(each.rss - getattr(each, "shared", 0) for each in usage))
                process.wait(0.03)
            except (psutil.Error, subprocess.TimeoutExpired):
                if time.perf_counter() - start > timeout:
                    process.kill()
                    raise TimeoutError(command) from None
        seconds = time.perf_counter() - start
        out.seek(0)
        err.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} ended with {process.returncode}:\n{err.read()[-3000:]}")
        return Timed(seconds, peak / 1e6, private / 1e6, out.read())


def write_config(path: Path, config: dict) -> Path:
    path.write_text(yaml.safe_dump(config, sort_keys=False))
    return path


def row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|" + "---|" * len(cells))
