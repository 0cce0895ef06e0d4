"""One self-contained HTML page about a run."""

import base64
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from dlcli.data.table import Array
from dlcli.encoding.encoding import Encoding
from dlcli.evaluation import text
from dlcli.evaluation.diagnostics import UPDATE_RATIO_LIMIT, LayerDiagnostics
from dlcli.evaluation.diagram import lay_out
from dlcli.evaluation.findings import good_news
from dlcli.evaluation.scorer import Evaluation, TargetEvaluation
from dlcli.metrics.formatting import format_value
from dlcli.metrics.score import ClassReport
from dlcli.plots import training as training_plots
from dlcli.plots.canvas import Canvas
from dlcli.rundir.directory import RunDir
from dlcli.rundir.files import write_bytes, write_text
from dlcli.rundir.scores import RunScores

_EXPLANATION = re.compile("(?<=<!--explain-->).*(?=<!--/explain-->)", re.DOTALL)


def _png(content: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(content).decode()


def _thumbnail(pixels: Array) -> str:
    image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] < 3 else pixels[..., :3])
    buffer = io.BytesIO()
    image.thumbnail((128, 128))
    image.save(buffer, "PNG", compress_level=1)
    return _png(buffer.getvalue())


@cache
def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dlcli.evaluation"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(png=_png, thumbnail=_thumbnail, figure=format_value, shape=text.shape)
    return environment.get_template(name)


@dataclass(frozen=True)
class _Section:
    """The part of a report about one target."""

    evaluation: TargetEvaluation
    plots: dict[str, bytes]
    classes: ClassReport | None

    @classmethod
    def of(cls, evaluation: TargetEvaluation) -> "_Section":
        target = evaluation.target
        plots = evaluation.gallery.plots(evaluation.score.baseline_name) if evaluation.gallery else {}
        plots |= target.plots(evaluation.score)
        return cls(evaluation, plots, target.class_report(evaluation.score))


def write_report(
    run: RunDir,
    encoding: Encoding,
    evaluation: Evaluation,
    metrics: RunScores,
    findings: Sequence[str],
    diagnostics: Sequence[LayerDiagnostics] = (),
    path: Path | None = None,
) -> None:
    """`evaluation` is of the last split of `metrics`. With no `path`, it is the run's own report, with plots/."""
    record = run.record()
    summary = run.read_json(run.layers)
    plots = {}
    if history := run.history():
        kept_epoch = len(history) if record.kept_epoch is None else record.kept_epoch
        plots["learning_curves"] = training_plots.learning_curves(history, kept_epoch)
    if diagnostics:
        plots["diagnostics"] = training_plots.diagnostics(diagnostics, UPDATE_RATIO_LIMIT)
    sections = list(map(_Section.of, evaluation.targets))
    if path is None:
        _write_plots(run, plots)
        for section in sections:
            _write_plots(run, section.plots, prefix=f"{section.evaluation.target.key}_")
    columns = [[column.name, item.name, column.describe()] for item in encoding.inputs for column in item.columns]
    page = template("report.html").render(
        record=record,
        task=encoding.task,
        findings=findings,
        refit_note=text.refit_note(metrics) if record.is_refitted else "",
        verdicts=list(good_news(evaluation)),
        lacks_letters=lambda labels: bool(Canvas(labels).lacking),
        results=text.results(metrics, evaluation.labels()),
        split=list(metrics)[-1],
        plots=plots,
        sections=sections,
        graph=lay_out(summary["layers"]),
        totals=text.totals(summary),
        columns=[["column", "input", "read as"], *columns],
        config=run.config.read_text("utf-8"),
    )
    write_text(path or run.report, page)


def _write_plots(run: RunDir, plots: Mapping[str, bytes], prefix: str = "") -> None:
    for name, png in plots.items():
        write_bytes(run.plots / f"{prefix}{name}.png", png)


def add_explanation(run: RunDir, explanation: Mapping[str, Any], pictures: Mapping[str, bytes]) -> None:
    _write_plots(run, pictures)
    if run.report.exists():
        section = template("explanation.html").render(explanation=explanation, plots=pictures)
        write_text(run.report, _EXPLANATION.sub(lambda _: section, run.report.read_text("utf-8")))
