"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ConfigFile = Annotated[Path, Argument(metavar="CONFIG", help="A YAML config.")]
Overrides = Annotated[
    list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Overrides, such as training.epochs=5.")
]
RunName = Annotated[
    str | None, Argument(metavar="[RUN]", help="A run directory, name or config. Default: the latest run.")
]
RunFolder = Annotated[Path | None, Option("--run-dir", metavar="DIR", help="Where to write. Default: under runs/.")]
Data = Annotated[str | None, Option("--data", metavar="PATH", help="New data: a file, folder, glob or https URL.")]
Split = Annotated[str | None, Option("--split", metavar="NAME", help="train, validation or test (the default).")]
Read = Annotated[
    list[str] | None, Option("--read", metavar="KEY=VALUE", help="A data.read key for --data, such as day_first=true.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]
TrustCode = Annotated[bool, Option("--trust-code", help="Run the custom code of a run that was trained elsewhere.")]
