"""Scores and explains an opened run."""

from pathlib import Path
from typing import TypedDict

import numpy as np

from dlcli.cells.rows import folded
from dlcli.columns.attributions import HeatMap, HeatMapJson, WordWeights, WordWeightsJson
from dlcli.config.column_names import spellings
from dlcli.data.table import Array
from dlcli.errors import InputError, JobError, suggest
from dlcli.evaluation.explain import Explainer, Importance
from dlcli.evaluation.findings import about_scores
from dlcli.evaluation.scorer import Evaluation, Scorer
from dlcli.events import log
from dlcli.inference.parts import Selection, parts
from dlcli.inference.predictor import Predictor
from dlcli.targets.base import Target

EXPLAINED_ROWS = 2000
FEWEST_EXPLAINED_ROWS = 100
KEPT_VALUES = 3e7  # rows × width
EXPLAINED_CELLS = 4e8  # rows × width × columns, so that a wide table takes no longer


class Explanation(TypedDict):
    """What `explain` returns."""

    target: str
    measure: str  # the error whose rise is a column's importance
    rows: int
    columns: list[Importance]
    words: list[WordWeightsJson]
    pixels: list[HeatMapJson]


def evaluate(predictor: Predictor, selection: Selection, report: Path | None) -> Evaluation:
    encoding = predictor.encoding
    scorer = Scorer(predictor.config, encoding.targets, predictor.external_metrics, with_examples=bool(report))
    forward = predictor.forward_for(selection.own_split)
    for dataset, examples in parts(predictor, selection, with_labels=True):
        scorer.add(dataset, examples, forward(dataset.inputs(examples)))
    evaluation = scorer.evaluation()
    if report:
        from dlcli.evaluation.report import write_report

        metrics = {selection.label: evaluation.result()}
        write_report(predictor.run, encoding, evaluation, metrics, list(about_scores(evaluation)), path=report)
        log.info(f"Report: {report}")
    return evaluation


def explain(predictor: Predictor, selection: Selection, target_name: str | None) -> Explanation:
    from dlcli.evaluation.report import add_explanation
    from dlcli.plots import explanation as draw

    target = _target(predictor.encoding.targets, target_name)
    explainer = _explainer(predictor, selection, target)
    importances = explainer.importances()
    attributions = explainer.attributions()
    heat_maps = [each for each in attributions if isinstance(each, HeatMap)]
    result: Explanation = {
        "target": target.name,
        "measure": target.error_name,
        "rows": len(explainer.truth),
        "columns": importances,
        "words": [each.to_json() for each in attributions if isinstance(each, WordWeights)],
        "pixels": [each.to_json() for each in heat_maps],
    }
    plots = {"importance": draw.importance(importances, target.error_name)} if len(importances) > 1 else {}
    if heat_maps:
        plots["pixels"] = draw.heat_maps([(each.pixels, each.patches, each.predicted) for each in heat_maps])
    try:
        add_explanation(predictor.run, result, plots)
        log.info(f"Added to {predictor.run}/report.html")
    except JobError as error:
        log.warning(str(error))
    return result


def held_out(predictor: Predictor) -> str:
    """The split that best shows how the model does on new rows."""
    return next(name for name in ("test", "validation", "train") if name in predictor.record.data.splits)


def _target(targets: list[Target], name: str | None) -> Target:
    if not name:
        return targets[0]
    by_name = {target.name: target for target in targets}
    name = spellings(by_name).get(folded(name), name)
    if name not in by_name:
        raise InputError(f"--target: there is no target '{name}'. {suggest(name, by_name)}")
    return by_name[name]


def _explainer(predictor: Predictor, selection: Selection, target: Target) -> Explainer:
    """On a uniform sample of the examples: each draws a lot, and the lowest are kept."""
    encoding = predictor.encoding
    width = sum(int(np.prod(item.shape)) for item in encoding.inputs)
    affordable = min(EXPLAINED_CELLS / (width * len(encoding.columns)), KEPT_VALUES / width)
    limit = int(np.clip(affordable, FEWEST_EXPLAINED_ROWS, EXPLAINED_ROWS))
    rng = np.random.default_rng(0)
    kept: dict[str, Array] = {}
    for dataset, examples in parts(predictor, selection, with_labels=True):
        fresh = dataset.inputs(examples) | {
            ":truth": dataset.truth(target, examples),
            ":lot": rng.random(len(examples)),
        }
        joined = {key: np.concatenate([kept[key], array]) if kept else array for key, array in fresh.items()}
        picks = np.argsort(joined[":lot"])[:limit]
        kept = {key: array[picks] for key, array in joined.items()}
    arrays = {key: kept[key] for key in encoding.specs()}
    return Explainer(encoding.inputs, predictor.forward_for(selection.own_split), arrays, kept[":truth"], target)
