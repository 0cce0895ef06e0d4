import os
from pathlib import Path

import pytest

from dlcli import cache


@pytest.fixture(autouse=True)
def own_cache(monkeypatch):
    monkeypatch.setenv("DLCLI_CACHE", str(Path("cache").absolute()))


def entry(key, size=1000):
    return cache.entry(key, ".bin", lambda path: path.write_bytes(bytes(size)))


def refuse(*arguments, **options):
    raise PermissionError("the file is being used by another process")


def test_an_entry_that_windows_will_not_delete_stays(monkeypatch):
    monkeypatch.setenv("DLCLI_CACHE_GB", "1e-6")
    in_use = entry("first")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", refuse)
        assert entry("second").exists() and in_use.exists()
    assert [entry("third")] == list(cache.folder().iterdir())


def test_an_entry_that_another_process_made_meanwhile_is_used(monkeypatch):
    def make(path):
        path.write_bytes(b"ours")
        entry("key")
        monkeypatch.setattr(Path, "replace", refuse)

    assert [cache.entry("key", ".bin", make)] == list(cache.folder().iterdir())


def test_only_abandoned_drafts_are_evicted(monkeypatch):
    monkeypatch.setenv("DLCLI_CACHE_GB", "0")
    with cache.draft(".bin") as live, cache.draft(".bin") as abandoned:
        live.write_bytes(b"half")
        abandoned.write_bytes(b"half")
        os.utime(abandoned, (1, 1))
        entry("other")
        assert live.exists() and not abandoned.exists()


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setenv("DLCLI_CACHE_GB", "2.5e-6")
    paths = [entry(key) for key in range(5)]
    assert paths[-1].exists() and sum(path.exists() for path in paths) == 2
