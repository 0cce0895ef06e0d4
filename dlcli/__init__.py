"""Train, understand and ship any Keras model from a YAML file."""

from typing import TYPE_CHECKING, Any

from dlcli.errors import DlcliError, InputError, JobError, Stopped
from dlcli.version import __version__

if TYPE_CHECKING:
    from dlcli.api import Run, check, compare, cross_validate, init, load, resume, train, tune

__all__ = [
    "DlcliError",
    "InputError",
    "JobError",
    "Run",
    "Stopped",
    "__version__",
    "check",
    "compare",
    "cross_validate",
    "init",
    "load",
    "resume",
    "train",
    "tune",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'dlcli' has no attribute {name!r}")
    from dlcli import api

    return getattr(api, name)
