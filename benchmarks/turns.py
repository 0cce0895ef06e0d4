"""A contender's side of taking turns. contenders.py has the other side."""

import json
import os
import sys


def report_and_wait(seconds: float, loss: float, parameters: int) -> None:
    """Print an epoch's figures, and sit idle until a line on stdin asks for the next epoch."""
    print(json.dumps({"seconds": seconds, "loss": float(loss), "parameters": parameters}), flush=True)
    if not sys.stdin.readline():
        os._exit(0)  # from inside a training loop, with nothing to save
