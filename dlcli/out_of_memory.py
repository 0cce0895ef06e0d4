"""Recognises a failed allocation, whichever library reports it, and takes smaller batches where that is harmless."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from dlcli.errors import JobError
from dlcli.events import log

Result = TypeVar("Result")

_NATIVE_LIBRARIES = ("tensorflow", "onnxruntime")
_SIGNS = (  # in their messages, in lower case
    "out of memory",
    "out_of_memory",  # CUDA
    "alloc_failed",  # cuDNN and cuBLAS
    "dst tensor is not initialized",  # a copy to the GPU found no room
    "failed to allocate",
    "bad_alloc",
    "bad allocation",
)
_GPU_ADVICE = "On a GPU, end other programs that use it, or hide it with CUDA_VISIBLE_DEVICES=-1 to use the CPU."


def is_out_of_memory(error: BaseException) -> bool:
    """By name, since prediction through ONNX never imports TensorFlow."""
    error_class = type(error)
    if isinstance(error, MemoryError) or error_class.__name__ == "ResourceExhaustedError":
        return True
    is_native = error_class.__module__.startswith(_NATIVE_LIBRARIES)
    return is_native and any(sign in str(error).lower() for sign in _SIGNS)


def no_batch_fits(when: str) -> JobError:
    return JobError(
        f"Ran out of memory {when}, so a smaller batch cannot help. Use a smaller model, or more memory. {_GPU_ADVICE}"
    )


@contextmanager
def allocating_weights() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error):
            raise no_batch_fits("for the model's weights") from error
        raise


class ShrinkingBatches:
    """Cuts rows into batches, and halves them for good whenever one does not fit in memory."""

    def __init__(self, most_rows: int) -> None:
        self.most_rows = most_rows

    def map(self, run: Callable[[slice], Result], rows: int) -> list[Result]:
        """The result of each batch, in order. With no rows, there is one empty batch."""
        results: list[Result] = []
        start = 0
        while start < rows or not results:
            size = min(self.most_rows, rows - start)
            try:
                results.append(run(slice(start, start + size)))
                start += size
            except Exception as error:
                if not is_out_of_memory(error):
                    raise
                if size <= 1:
                    raise no_batch_fits("on a single row") from error
                self.most_rows = size // 2
                log.info(f"A batch of {size:,} rows did not fit in memory, so this goes on with {size // 2:,}")
        return results
