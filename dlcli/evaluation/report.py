"""One self-contained HTML page about a run."""

import base64
import io
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from dlcli.data.table import Array
from dlcli.encoding.encoding import Encoding
from dlcli.evaluation import plots, text
from dlcli.evaluation.diagram import lay_out
from dlcli.evaluation.findings import verdicts
from dlcli.evaluation.scorer import Scorer, TargetScore
from dlcli.plots.canvas import Canvas
from dlcli.rundir.directory import RunDir
from dlcli.rundir.files import write_bytes, write_text

_EXPLANATION = re.compile("(?<=<!--explain-->).*(?=<!--/explain-->)", re.DOTALL)


def _png(content: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(content).decode()


def _thumbnail(pixels: Array) -> str:
    image, buffer = Image.fromarray(pixels[..., 0] if pixels.shape[-1] < 3 else pixels[..., :3]), io.BytesIO()
    image.thumbnail((128, 128))
    image.save(buffer, "PNG", compress_level=1)
    return _png(buffer.getvalue())


@cache
def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dlcli.evaluation"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(
        png=_png, thumbnail=_thumbnail, figure=text.figure, shape=text.shape, records=text.records
    )
    return environment.get_template(name)


def _target_plots(score: TargetScore) -> dict[str, bytes]:
    makers = {
        "confusion": plots.confusion if "confusion" in score.tally.sums else None,
        "curves": plots.class_curves if score.target.has_classes else None,
        "series": plots.series if score.series else None,
        "residuals": plots.residuals if len(score.points) else None,
    }
    return {name: make(score) for name, make in makers.items() if make}


def write_report(
    run: RunDir,
    encoding: Encoding,
    scorer: Scorer,
    metrics: Mapping[str, Any],
    findings: Sequence[str],
    diagnostics: Sequence[Mapping[str, Any]] = (),
    path: Path | None = None,
) -> None:
    """`scorer` holds the last split of `metrics`. With no `path`, it is the run's own report, with plots/."""
    record, history, summary = run.record(), run.history(), run.read_json(run.layers)
    own = {"learning_curves": plots.learning_curves(history, record.get("kept_epoch", len(history)))} if history else {}
    own |= {"diagnostics": plots.diagnostics(diagnostics)} if diagnostics else {}
    sections = [(score, _target_plots(score)) for score in scorer.scores]
    if path is None:
        files = own | {f"{score.target.key}_{name}": png for score, made in sections for name, png in made.items()}
        for name, png in files.items():
            write_bytes(run.plots / f"{name}.png", png)
    page = template("report.html").render(
        record=record,
        findings=findings,
        verdicts=list(verdicts(scorer)),
        lacks_letters=lambda labels: bool(Canvas(labels).lacking),
        results=text.results(metrics, scorer.labels()),
        split=list(metrics)[-1],
        plots=own,
        sections=sections,
        graph=lay_out(summary["layers"]),
        totals=text.totals(summary),
        columns=[
            ["column", "input", "read as"],
            *([column.name, item.name, column.describe()] for item in encoding.inputs for column in item.columns),
        ],
        config=run.config.read_text("utf-8"),
        is_forecast=bool(encoding.window),
    )
    write_text(path or run.report, page)


def add_explanation(run: RunDir, explanation: Mapping[str, Any], pictures: Mapping[str, bytes]) -> None:
    for name, png in pictures.items():
        write_bytes(run.plots / f"{name}.png", png)
    if run.report.exists():
        section = template("explanation.html").render(explanation=explanation, plots=pictures)
        write_text(run.report, _EXPLANATION.sub(lambda _: section, run.report.read_text("utf-8")))
