"""Scores and explains an opened run."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from dlcli.cells.rows import folded
from dlcli.config.column_names import spellings
from dlcli.errors import InputError, JobError, suggest
from dlcli.evaluation.explain import Explainer
from dlcli.evaluation.findings import about_scores
from dlcli.evaluation.scorer import Scorer
from dlcli.events import log
from dlcli.inference.parts import Part, Selection, parts
from dlcli.inference.predictor import Forward, Predictor

EXPLAINED_ROWS = 2000
EXPLAINED_CELLS = 4e8  # rows × width × columns, so that a wide table takes no longer


def score(
    predictor: Predictor, rows: Iterable[Part], forward: Forward | None = None, with_examples: bool = False
) -> Scorer:
    scorer = Scorer(predictor.config, predictor.encoding.targets, predictor.outside_metrics, with_examples)
    for dataset, piece in rows:
        scorer.add(dataset, piece, (forward or predictor.forward)(dataset.inputs(piece)))
    return scorer


def evaluate(predictor: Predictor, selection: Selection, report: Path | None) -> Scorer:
    scorer = score(predictor, parts(predictor, selection, with_labels=True), with_examples=bool(report))
    if report:
        from dlcli.evaluation.report import write_report

        write_report(
            predictor.run,
            predictor.encoding,
            scorer,
            {selection.label: scorer.result()},
            list(about_scores(scorer)),
            path=report,
        )
        log.info(f"Report: {report}")
    return scorer


def explain(predictor: Predictor, selection: Selection, target: str | None) -> dict[str, Any]:
    from dlcli.evaluation import plots
    from dlcli.evaluation.report import add_explanation

    found = _explainer(predictor, selection, target)
    columns, pixels = found.columns(), found.pixels()
    result = {
        "target": found.target.name,
        "measure": found.measure,
        "rows": len(found.truth),
        "columns": columns,
        "words": found.words(),
    }
    result["pixels"] = [{"predicted": said, "patches": heat.round(4).tolist()} for _, heat, said in pixels]
    pictures = {"importance": plots.importance(columns, found.measure)} if len(columns) > 1 else {}
    try:
        add_explanation(predictor.run, result, pictures | ({"pixels": plots.heat_maps(pixels)} if pixels else {}))
        log.info(f"Added to {predictor.run}/report.html")
    except JobError as error:
        log.warning(str(error))
    return result


def held_out(predictor: Predictor) -> str:
    """The split that best shows how the model does on new rows."""
    return next(name for name in ("test", "validation", "train") if name in predictor.record["data"]["splits"])


def _explainer(predictor: Predictor, selection: Selection, target_name: str | None) -> Explainer:
    encoding = predictor.encoding
    targets = {target.name: target for target in encoding.targets}
    if target_name:
        target_name = spellings(targets).get(folded(target_name), target_name)
    if target_name and target_name not in targets:
        raise InputError(f"--target: there is no target '{target_name}'. {suggest(target_name, targets)}")
    target, columns = targets[target_name or next(iter(targets))], len(encoding.columns)
    width = sum(int(np.prod(item.shape)) for item in encoding.inputs)
    limit = int(np.clip(min(EXPLAINED_CELLS / (width * columns), 3e7 / width), 100, EXPLAINED_ROWS))
    rng, kept = np.random.default_rng(0), dict[str, Any]()
    for dataset, rows in parts(predictor, selection, with_labels=True):  # a uniform sample of a stream
        fresh = dataset.inputs(rows) | {":truth": dataset.truth(target, rows), ":lot": rng.random(len(rows))}
        joined = {key: np.concatenate([kept[key], array]) if kept else array for key, array in fresh.items()}
        picks = np.argsort(joined[":lot"])[:limit]
        kept = {key: array[picks] for key, array in joined.items()}
    return Explainer(encoding, predictor.forward, {key: kept[key] for key in encoding.specs()}, kept[":truth"], target)
