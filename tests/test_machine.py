"""A container's limits, and the rules of other systems."""

import os
import sys
from pathlib import Path

import psutil
import pyarrow as pa
import pytest
from samples import config, write

import dlcli
from dlcli import machine
from dlcli.config.load import load_config
from dlcli.rundir import files
from dlcli.rundir.directory import slug
from dlcli.tuning.worker import work

V2 = "30 1 0:2 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw"
V1 = "30 1 0:2 /docker/x /sys/fs/cgroup/both rw shared:1 - cgroup cgroup rw,cpu,cpuacct,memory"


@pytest.fixture
def container(monkeypatch, tmp_path):
    """A machine of 64 CPUs, of which the process may run on 16."""
    monkeypatch.setattr(machine, "ROOT", tmp_path)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)

    def describe(mount, group, limits):
        write("proc/self/mountinfo", f"1 0 0:1 / / rw - ext4 /dev/vda rw\n{mount}\n")
        write("proc/self/cgroup", f"3:cpuset:/other\n{group}\n")
        for name, text in limits.items():
            write(f"sys/fs/cgroup/{name}", f"{text}\n")

    return describe


@pytest.mark.parametrize(
    ("mount", "group", "limits", "cpus"),
    [
        (V2, "0::/", {"cpu.max": "150000 100000"}, 2),
        (V2, "0::/", {"cpu.max": "max 100000"}, 16),
        (V2, "0::/", {"cpu.max": "3200000 100000"}, 16),
        (V2, "0::/pod/job", {"pod/cpu.max": "300000 100000", "pod/job/cpu.max": "max 100000"}, 3),
        (V1, "1:cpu,cpuacct:/docker/x", {"both/cpu.cfs_quota_us": -1, "both/cpu.cfs_period_us": 100000}, 16),
        (V1, "1:cpu,cpuacct:/docker/x/y", {"both/y/cpu.cfs_quota_us": 20000, "both/y/cpu.cfs_period_us": 100000}, 1),
        ("", "", {}, 16),
    ],
)
def test_the_cpus_are_the_fewest_that_any_limit_allows(container, mount, group, limits, cpus):
    container(mount, group, limits)
    assert machine.usable_cpus() == cpus


@pytest.mark.parametrize(
    ("mount", "group", "limits"),
    [
        (V2, "0::/pod/job", {"pod/memory.max": 10**9, "pod/job/memory.max": "max"}),
        (V1, "4:memory:/docker/x", {"both/memory.limit_in_bytes": 10**9}),
    ],
)
def test_a_container_limits_memory(container, mount, group, limits):
    from dlcli.model.memory import machine_bytes

    container(mount, group, limits)
    assert machine_bytes() == 10**9 and load_config({}).runtime.memory_bytes == 10**9 // 2


def test_the_libraries_pools_follow_the_quota(container, monkeypatch):
    container(V2, "0::/", {"cpu.max": "100000 100000"})
    monkeypatch.setattr(os, "environ", {"RAYON_NUM_THREADS": "7"})
    before = pa.cpu_count()
    machine.limit_thread_pools()
    after = pa.cpu_count()
    pa.set_cpu_count(before)
    assert after == 1 and os.environ == dict.fromkeys(machine.THREAD_VARIABLES, "1") | {"RAYON_NUM_THREADS": "7"}


@pytest.fixture
def windows_rules(monkeypatch):
    """Nothing moves over a folder, and what is open or mapped is not moved, replaced or deleted."""
    if not Path("/proc/self/maps").exists():
        pytest.skip("this simulation needs Linux")

    def refuse_if_open(*paths):
        used = [file.path for file in psutil.Process().open_files()]
        used += [line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()]
        for path in map(os.path.abspath, paths):
            if any(name == path or name.startswith(path + "/") for name in used):
                raise PermissionError(13, "The file is in use", path)

    def replace(source, target, original=Path.replace):
        refuse_if_open(source, target)
        if Path(target).is_dir():
            raise PermissionError(13, "Access is denied", target)
        return original(source, target)

    def unlink(path, missing_ok=False, original=Path.unlink):
        if "filelock" not in sys._getframe(1).f_code.co_filename:  # it has code of its own for Windows
            refuse_if_open(path)
        return original(path, missing_ok)

    monkeypatch.setattr(Path, "replace", replace)
    monkeypatch.setattr(Path, "unlink", unlink)


def test_a_search_and_the_life_of_its_best_run_keep_to_the_rules_of_windows(table, bare, windows_rules):
    Path("study").mkdir()
    stated = config(tune={"method": "grid", "space": {"optimizer.learning_rate": [0.1, 1e-9]}})
    work(load_config(stated), Path("study"))
    run = dlcli.load("study")
    run.write_predictions("out.npz")
    dlcli.resume(run, epochs=3)
    run.write_predictions("out.npz")
    Path("empty").mkdir()
    run.export("onnx", "empty")


def test_a_write_waits_for_a_reader_to_close_the_file(windows_rules, monkeypatch):
    with Path(write("run.json", "old")).open() as reader:
        monkeypatch.setattr(files.time, "sleep", lambda _: reader.close())
        files.write_text(Path("run.json"), "new")
    assert Path("run.json").read_text() == "new"


def test_names_and_commands_suit_windows(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert [slug(name) for name in ("Aux", "nul.1", "auxiliary")] == ["_Aux", "_nul.1", "auxiliary"]
    assert [machine.shell_word(path) for path in (r"runs\a", r"my runs\a")] == [r"runs\a", r'"my runs\a"']
