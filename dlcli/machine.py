"""What differs between machines: the CPUs and memory that a process may use, its signals and its shell."""

import math
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

ROOT = Path("/")
# Windows has no way to send SIGTERM: there, Ctrl-Break and service managers send SIGBREAK.
STOP_SIGNALS = tuple(getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, name))
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",  # Arrow and NumPy
    "RAYON_NUM_THREADS",  # tokenizers
    "TF_NUM_INTRAOP_THREADS",
)


def usable_cpus() -> int:
    """The fewest of the machine's CPUs, those that the process may run on, and its CPU quota rounded up."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([allowed or 1, *_cpu_quotas(ROOT)])


def is_short_of_cpus() -> bool:
    """Whether a library that starts a thread for each of the machine's CPUs would start too many."""
    return usable_cpus() < (os.cpu_count() or 1)


def limit_thread_pools() -> None:
    """Size the pools that libraries start by themselves. What the user has set stays."""
    if not is_short_of_cpus():
        return
    arrow = sys.modules.get("pyarrow")
    if arrow and "OMP_NUM_THREADS" not in os.environ:  # it read the variable when it was imported
        arrow.set_cpu_count(min(arrow.cpu_count(), usable_cpus()))
    for name in THREAD_VARIABLES:
        os.environ.setdefault(name, str(usable_cpus()))


def memory_limits() -> list[int]:
    """The limit of each control group that has one."""
    return _memory_limits(ROOT)


@cache
def _memory_limits(root: Path) -> list[int]:
    limits = []
    for group in _groups(root, "memory"):
        for name in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # the other version's file, or "max"
                limits.append(int((group / name).read_text()))
    return limits


@cache
def _cpu_quotas(root: Path) -> list[int]:
    quotas = []
    for group in _groups(root, "cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # the other version's files, or "max"
                text = " ".join((group / name).read_text() for name in names)
                quota, period = map(int, text.split())
                if quota > 0:
                    quotas.append(math.ceil(quota / period))
    return quotas


def _groups(root: Path, controller: str) -> list[Path]:
    """The folders of the process's control groups, of version 1 and 2, and of those above them. Only Linux has any."""
    folders = []
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text(errors="replace").splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and controller not in controllers.split(","):
                continue
            version_1_controller = controller if controllers else None  # version 2 lists none
            for top, mount_point in _mounts(root, version_1_controller):
                path = PurePosixPath(group)
                below = path.relative_to(top) if path.is_relative_to(top) else PurePosixPath()
                folders += [mount_point / level for level in (below, *below.parents)]
    return folders


def _mounts(root: Path, controller: str | None) -> Iterator[tuple[str, Path]]:
    """The group at the top of each mount of a version 1 controller, or else of version 2, and where it is mounted."""
    for line in (root / "proc/self/mountinfo").read_text(errors="replace").splitlines():
        mount, _, filesystem = line.partition(" - ")
        kind, *_, options = filesystem.split(" ")
        is_version_1_match = kind == "cgroup" and controller in options.split(",")
        is_version_2_match = kind == "cgroup2" and controller is None
        if is_version_1_match or is_version_2_match:
            top, mount_point = mount.split()[3:5]
            yield top, root / mount_point.lstrip("/")


def shell_word(text: str) -> str:
    """The text as one word of a command that the user can paste."""
    import shlex
    import subprocess

    return subprocess.list2cmdline([text]) if sys.platform == "win32" else shlex.quote(text)
