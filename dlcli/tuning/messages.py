"""What a search's worker sends to its parent process, each as a line of JSON."""

from typing import Literal, TypedDict, final

from dlcli.tuning.result import TuneResult


@final
class LogMessage(TypedDict):
    """A record of the worker's log."""

    level: int
    message: str


@final
class RetiredMessage(TypedDict):
    """The worker has grown too much, and another should go on."""

    retired: Literal[True]


@final
class ResultMessage(TypedDict):
    """The search is over."""

    result: TuneResult


@final
class ErrorMessage(TypedDict):
    """The search cannot go on."""

    error: str
    status: int  # for the command to exit with


Message = LogMessage | RetiredMessage | ResultMessage | ErrorMessage
