"""An export carries each reader's module, or says why it cannot."""

import sys
from pathlib import Path
from types import ModuleType

import pytest

from dlcli import InputError
from dlcli.inference.export.readers import write_readers


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("from dlcli.registry import COLUMN_TYPES", "own.py imports dlcli.registry, which"),
        ("import re, pandas", "own.py imports pandas, which"),
        ("from .words import split", "own.py imports .words, which"),
        ("def read():\n    import helper", "own.py imports helper, which"),
        (None, "'own' has no source file"),
    ],
)
def test_a_reader_that_would_not_run_alone_is_refused(source, reason, monkeypatch):
    module = ModuleType("own")
    if source:
        module.__file__ = "own.py"
        Path("own.py").write_text(source)
    monkeypatch.setitem(sys.modules, "own", module)
    with pytest.raises(InputError, match=f"Cannot export the column 'score'.* ScoreReader, but {reason}"):
        write_readers({"score": type("ScoreReader", (), {"__module__": "own"})}, Path("out"))
