"""A trained run, and all that can be done with it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dlcli.errors import InputError, require_extra
from dlcli.rundir.directory import RunDir
from dlcli.rundir.model_summary import ModelSummary, RunSummary
from dlcli.rundir.scores import RunScores, SplitScores

if TYPE_CHECKING:
    import pandas as pd

    from dlcli.api.outputs import Protected
    from dlcli.data.table import Array
    from dlcli.evaluation.scorer import Evaluation
    from dlcli.inference.export.result import ExportResult
    from dlcli.inference.parts import Selection
    from dlcli.inference.predictor import Predictor
    from dlcli.inference.scoring import Explanation
    from dlcli.targets.predictions import Predictions

Location = str | os.PathLike[str]
ReadOptions = Mapping[str, Any] | Sequence[str] | None


class Run:
    """A run directory. `data` is a path, a DataFrame, a list of rows or a map of columns; left out, it is a split."""

    def __init__(self, directory: RunDir, trust_code: bool = False) -> None:
        self.directory = directory
        self.path = directory.path
        self._trust_code = trust_code
        self._predictor: Predictor | None = None
        self._opened_version: tuple[int, int] | None = None

    def __repr__(self) -> str:
        return f"Run({str(self.directory)!r})"

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def predictor(self) -> "Predictor":
        """Opened again once the run has been trained further, so that it is always the model of `metrics`."""
        from dlcli.inference.predictor import Predictor

        version = self._opened_version
        with suppress(OSError):  # a run that has been moved or deleted goes on predicting
            status = self.directory.record_file.stat()
            version = (status.st_ino, status.st_mtime_ns)
        if self._predictor is None or version != self._opened_version:
            self._predictor = Predictor(self.directory, self._trust_code)
            self._opened_version = version
        return self._predictor

    @property
    def metrics(self) -> RunScores:
        """Split, then target, then each metric and `baseline`."""
        return self.directory.metrics()

    @property
    def history(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.directory.history())

    @property
    def model(self) -> Any:
        """The Keras model: it takes what `encode` gives, and returns probabilities or values in their own units."""
        return self.predictor.graph.public_model

    @property
    def network(self) -> Any:
        """The Sequential or Functional model inside `model` that holds the config's layers."""
        return self.predictor.graph.network

    def summary(self) -> RunSummary:
        run = self.directory
        run.refuse_links()
        record = run.record()
        status = run.status()
        model: ModelSummary = run.read_json(run.layers)
        return {
            "run": str(run),
            "name": record.name,
            "status": status,
            "epochs": record.epochs,
            "kept_epoch": record.kept_epoch,
            "metric_labels": record.metric_labels,
            **model,
            "metrics": run.metrics(),
            "findings": record.findings,
        }

    def encode(self, data: Any, read: ReadOptions = None) -> dict[str, "Array"]:
        from dlcli.inference.predictions import model_inputs

        return model_inputs(self.predictor, _selection(data, None, read))

    def stream(
        self, data: Any = None, split: str | None = None, read: ReadOptions = None, **options: Any
    ) -> Iterator["Predictions"]:
        from dlcli.inference.predictions import Options, predictions

        return predictions(self.predictor, _selection(data, split, read), Options(**options))

    def predict(
        self,
        data: Any = None,
        split: str | None = None,
        *,
        columns: Sequence[str] | None = None,
        layer: str | None = None,
        threshold: float | None = None,
        read: ReadOptions = None,
    ) -> "pd.DataFrame":
        """A row for each of the data's, under a DataFrame's own index."""
        from dlcli.data.sources.memory import index_of
        from dlcli.inference.writers import to_frame

        pieces = self.stream(data, split, read, columns=columns, layer=layer, threshold=threshold)
        return to_frame(pieces, index_of(data))

    def write_predictions(
        self,
        path: Location,
        data: Any = None,
        split: str | None = None,
        *,
        exact: bool = False,
        read: ReadOptions = None,
        **options: Any,
    ) -> None:
        """Stream predictions into a file, in the format of its suffix, or pictures into a folder."""
        from dlcli.api.outputs import PICTURES_CONTENTS
        from dlcli.inference.writers import write

        has_pictures = any(target.is_picture for target in self.predictor.encoding.targets) and not options.get("layer")
        contents = PICTURES_CONTENTS if has_pictures and not Path(path).suffix else ()
        output = self._protected(data, read).allow(path, contents)
        write(self.stream(data, split, read, **options), output, exact, has_pictures)

    def _protected(self, data: Any = None, read: ReadOptions = None) -> "Protected":
        from dlcli.api.outputs import Protected

        return Protected.of_prediction(self.directory, self.predictor.config, data, _selection(data, None, read).read)

    def score(
        self, data: Any = None, split: str | None = None, *, report: Location | None = None, read: ReadOptions = None
    ) -> "Evaluation":
        """`evaluate`, with the figures by class."""
        from dlcli.inference.scoring import evaluate

        if report and Path(report).suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{report}: a report's name ends in .html.")
        output = self._protected(data, read).allow(report) if report else None
        return evaluate(self.predictor, _selection(data, split, read), output)

    def evaluate(
        self, data: Any = None, split: str | None = None, *, report: Location | None = None, read: ReadOptions = None
    ) -> SplitScores:
        """For each target: `rows`, its metrics and `baseline`."""
        return self.score(data, split, report=report, read=read).result()

    def explain(
        self, data: Any = None, split: str | None = None, *, target: str | None = None, read: ReadOptions = None
    ) -> "Explanation":
        """The importance of each column, and the words or pixels that mattered. It adds them to the report."""
        from dlcli.inference.scoring import explain, held_out

        if not split:
            split = held_out(self.predictor) if data is None else None
        return explain(self.predictor, _selection(data, split, read), target)

    def export(self, format: str, folder: Location, quantize: str | None = None) -> "ExportResult":
        from dlcli.api.outputs import EXPORT_CONTENTS
        from dlcli.inference.export import export

        return export(self.predictor, format, self._protected().allow(folder, EXPORT_CONTENTS), quantize)

    def serve(self, host: str = "127.0.0.1", port: int = 8000, token: str | None = None) -> None:
        require_extra("serve", "serve", "fastapi", "uvicorn", "python_multipart")
        from dlcli.inference.server import serve

        serve(self.predictor, host, port, token)


def _selection(data: Any, split: str | None, read: ReadOptions) -> "Selection":
    from dlcli.config.load import read_options
    from dlcli.config.schema import Read
    from dlcli.inference.parts import Selection

    options = read_options(read) if read else Read()
    return Selection.of(data, split, options)
