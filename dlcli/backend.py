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

# Keras and TensorFlow import these where they are installed.
_UNUSED_IMPORTS = ("sklearn", "scipy", "matplotlib", "IPython", "jax", "torch", "pydot")
_VECTOR_WIDTH_FLAG = "--xla_cpu_prefer_vector_width"  # by default XLA leaves half of AVX-512's lanes unused
# Options of glibc's mallopt.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_MEGABYTE = 1 << 20

_skipped_imports: list[str] = []
_captured_lines: list[str] = []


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
            _captured_lines.extend(sink.read().decode(errors="replace").splitlines())


def _plain_stderr() -> AbstractContextManager[object]:
    """Python's stream for a Windows console fails once its descriptor is a file. Loggers keep this one for good."""
    if sys.platform != "win32" or not sys.stderr.isatty():
        return nullcontext()
    stream = io.TextIOWrapper(io.FileIO(2, "w", closefd=False), "utf-8", "backslashreplace", write_through=True)
    return redirect_stderr(stream)


def captured() -> list[str]:
    """The lines that `quiet` has captured since the last call."""
    lines = _captured_lines.copy()
    _captured_lines.clear()
    return lines


def skip_unused_imports() -> None:
    """Keep Keras from importing what dlcli never uses through it. Only for a process that is dlcli's own."""
    _skipped_imports[:] = _UNUSED_IMPORTS


def load() -> None:
    """Import the libraries. Every package that uses them calls this first."""
    for name in [name for name in os.environ if name.startswith("KERAS_MAX_")]:
        del os.environ[name]
    if "keras" not in sys.modules:
        _import_keras()
    import keras

    if keras.backend.backend() != "tensorflow":
        raise RuntimeError("dlcli needs Keras on TensorFlow, but this process imported it with another backend.")


def _import_keras() -> None:
    os.environ.update(KERAS_BACKEND="tensorflow", TF_USE_LEGACY_KERAS="0")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    if _VECTOR_WIDTH_FLAG not in (flags := os.environ.get("XLA_FLAGS", "")):
        os.environ["XLA_FLAGS"] = f"{flags} {_VECTOR_WIDTH_FLAG}=512".strip()
    with _without_garbage_collection(), _hidden_modules(_skipped_imports), quiet(), python_random_preserved():
        import keras  # noqa: F401
    for name in ("tensorflow", "absl", "tf2onnx"):
        logging.getLogger(name).setLevel(logging.CRITICAL)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """For an import that makes millions of objects which all stay alive. Later collections pass over them too."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if was_enabled:
            gc.enable()


@contextmanager
def _hidden_modules(names: list[str]) -> Iterator[None]:
    """Importing one of these fails as if it were not installed, unless it has been imported already."""
    hidden = [name for name in names if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]


def reuse_freed_memory() -> None:
    """Stop glibc from handing each step's buffers back to the kernel, only to fault them in again."""
    _set_malloc(mapped_from=32 * _MEGABYTE, kept=256 * _MEGABYTE)


def return_large_buffers() -> None:
    """Stop glibc from keeping, for each thread, the most memory that it ever used. Pillow's blocks have 16 MB."""
    _set_malloc(mapped_from=4 * _MEGABYTE, kept=16 * _MEGABYTE)


def _set_malloc(mapped_from: int, kept: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, mapped_from)
        libc.mallopt(_M_TRIM_THRESHOLD, kept)
