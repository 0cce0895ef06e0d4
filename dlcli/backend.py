"""Starts TensorFlow and Keras: quietly, quickly, and with nothing outside the config changing a run."""

import ctypes
import gc
import io
import logging
import os
import platform
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stderr

from dlcli.randomness import python_random_preserved

_skipped: list[str] = []
_captured: list[str] = []
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@contextmanager
def quiet() -> Iterator[None]:
    """Capture what native code writes to descriptor 2, which no log level silences, for the run's log."""
    if sys.stderr is None:  # a Windows program with no console has no descriptor 2
        yield
        return
    sys.stderr.flush()
    original = os.dup(2)
    with tempfile.TemporaryFile() as sink, _plain_stderr():
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(original, 2)
            os.close(original)
            sink.seek(0)
            _captured.extend(sink.read().decode(errors="replace").splitlines())


def _plain_stderr() -> AbstractContextManager[object]:
    """Python's stream for a Windows console fails once its descriptor is a file. Loggers keep this one for good."""
    if sys.platform != "win32" or not sys.stderr.isatty():
        return nullcontext()
    stream = io.TextIOWrapper(io.FileIO(2, "w", closefd=False), "utf-8", "backslashreplace", write_through=True)
    return redirect_stderr(stream)


def captured() -> list[str]:
    lines = _captured.copy()
    _captured.clear()
    return lines


def skip_unused_imports() -> None:
    """Keep Keras from importing what dlcli never uses through it. Only for a process that is dlcli's own."""
    _skipped[:] = ["sklearn", "scipy", "matplotlib", "IPython", "jax", "torch", "pydot"]


def load() -> None:
    """Import the libraries. Every package that uses them calls this first."""
    for name in [name for name in os.environ if name.startswith("KERAS_MAX_")]:
        del os.environ[name]
    if "keras" not in sys.modules:
        _import()
    import keras

    if keras.backend.backend() != "tensorflow":
        raise RuntimeError("dlcli needs Keras on TensorFlow, but this process imported it with another backend.")


def _import() -> None:
    os.environ.update(KERAS_BACKEND="tensorflow", TF_USE_LEGACY_KERAS="0")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    skipped = [name for name in _skipped if name not in sys.modules]
    collecting = gc.isenabled()
    gc.disable()  # the import makes millions of objects that all stay alive
    sys.modules.update(dict.fromkeys(skipped))  # type: ignore[arg-type]
    try:
        with quiet(), python_random_preserved():
            import keras  # noqa: F401
    finally:
        for name in skipped:
            del sys.modules[name]
        gc.freeze()
        if collecting:
            gc.enable()
    for name in ("tensorflow", "absl", "tf2onnx"):
        logging.getLogger(name).setLevel(logging.CRITICAL)


def reuse_freed_memory() -> None:
    """Stop glibc from handing each step's buffers back to the kernel, only to fault them in again."""
    _set_malloc(mapped_from=32 << 20, kept=256 << 20)


def return_large_buffers() -> None:
    """Stop glibc from keeping, for each thread, the most memory that it ever used. Pillow's blocks have 16 MB."""
    _set_malloc(mapped_from=4 << 20, kept=16 << 20)


def _set_malloc(mapped_from: int, kept: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, mapped_from)
        libc.mallopt(_M_TRIM_THRESHOLD, kept)
