"""Exports a run for another runtime. A new format is a module with `write`, an example, and a line in `FORMATS`."""

import importlib
from importlib import resources
from pathlib import Path

from dlcli import backend
from dlcli.errors import DlcliError, InputError, JobError, require_extra, suggest
from dlcli.inference.export.readers import write_readers
from dlcli.inference.export.result import ExportResult
from dlcli.inference.predictor import Predictor
from dlcli.rundir.directory import occupied
from dlcli.rundir.files import atomic, write_json, write_text

FORMATS = {"savedmodel": "saved_model.pb", "onnx": "model.onnx", "litert": "model.tflite"}
QUANTISATIONS = ("float16", "int8")


def export(predictor: Predictor, format: str, folder: Path, quantize: str | None = None) -> ExportResult:
    """Nothing is left in `folder` unless the export runs in its own runtime, and agrees with `predict`."""
    if format not in FORMATS:
        raise InputError(f"There is no export format '{format}'. {suggest(format, FORMATS)}")
    if quantize and (format != "litert" or quantize not in QUANTISATIONS):
        raise InputError("--quantize is float16 or int8, and needs --format litert.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise occupied(folder)
    if format == "litert":
        require_extra("litert", "LiteRT export", "ai_edge_litert")
    backend.load()
    from dlcli import placement
    from dlcli.inference.export import verify
    from dlcli.inference.export.export_model import ExportModel
    from dlcli.inference.scoring import held_out
    from dlcli.model.factory import error_summary

    writer = importlib.import_module(f"{__name__}.{format}")
    exported = ExportModel(predictor, unroll=format == "litert")
    with atomic(folder) as draft, placement.placed("cpu"):
        draft.mkdir()
        write_json(draft / "model.json", exported.description())
        predictor.encoding.write_assets(draft)
        _write_code(format, draft)
        columns = predictor.encoding.columns
        write_readers({name: type(column.reader(exported.origin)) for name, column in columns.items()}, draft)
        verify.write_sample(exported, draft)
        try:
            writer.write(exported, draft)
            result: ExportResult = {
                "format": format,
                "folder": str(folder),
                "checked_rows": verify.require_same(exported, draft),
                "bytes": _size(draft, format),
            }
            if quantize:
                writer.write(exported, draft, quantize)
                result["float32_bytes"] = result["bytes"]
                result["bytes"] = _size(draft, format)
                result["split"] = held_out(predictor)
                result["changes"] = verify.metric_changes(exported, draft)
        except Exception as error:  # each converter and runtime has errors of its own
            if isinstance(error, DlcliError) and not isinstance(error, JobError):
                raise
            raise JobError(
                f"Cannot export {predictor.run} as {format}: {error_summary(error)}. Nothing was written."
            ) from error
    return result


def _write_code(format: str, folder: Path) -> None:
    """The example, which imports the readers of cells from beside itself."""
    examples = resources.files(__name__) / "examples"
    write_text(folder / "example.py", (examples / f"with_{format}.py").read_text("utf-8"))
    prepare = (examples / "prepare.py").read_text("utf-8")
    write_text(folder / "prepare.py", prepare.replace("from dlcli.cells.", "from cells."))


def _size(folder: Path, format: str) -> int:
    return sum(path.stat().st_size for path in (folder / FORMATS[format], *folder.glob("variables/*")))
