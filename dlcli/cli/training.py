"""Commands that train: train, resume and tune."""

import sys
from contextlib import AbstractContextManager, redirect_stdout
from typing import TYPE_CHECKING, Annotated, Final

from typer import Option

import dlcli
from dlcli.cli import console
from dlcli.cli.options import ConfigFile, Json, Overrides, RunFolder, RunName, TrustCode
from dlcli.events import log
from dlcli.machine import shell_word

if TYPE_CHECKING:
    from dlcli.api import Run
    from dlcli.tuning.folds import FoldsResult

TRIALS_SHOWN = 10
# What --json shows of a run's summary.
_JSON_KEYS: Final = ("run", "name", "status", "epochs", "kept_epoch", "parameters", "metrics", "findings")


def _prints_to_stderr() -> AbstractContextManager[object]:
    """What callbacks and the user's code print is no result."""
    return redirect_stdout(sys.stderr)


def _show_run(run: "Run | None", json: bool) -> None:
    if run is None:
        log.info("Done. The chief has the run directory")
        return
    result = run.summary()
    if json:
        console.show_json({key: result[key] for key in _JSON_KEYS})
        return
    log.info(f"Kept epoch {result['kept_epoch']} of {result['epochs']}\n")
    console.show_results(result["metrics"], result["findings"], result["metric_labels"])
    if run.directory.report.exists():
        log.info(f"Report: {result['run']}/report.html")
    log.info(f"Next: dlcli predict {shell_word(result['run'])} --data FILE")


def train(
    config: ConfigFile,
    overrides: Overrides = None,
    run_dir: RunFolder = None,
    folds: Annotated[int | None, Option("--folds", metavar="K", min=2, help="Cross-validate over K folds.")] = None,
    json: Json = False,
) -> None:
    """Train a config, score it, and write a run directory.

    Example: dlcli train churn.yaml training.epochs=20 optimizer.learning_rate=1e-3
    """
    if folds is None:
        with _prints_to_stderr():
            run = dlcli.train(config, overrides, run_dir)
        _show_run(run, json)
    else:
        with _prints_to_stderr():
            result = dlcli.cross_validate(config, overrides, folds, run_dir)
        _show_folds(result, json)


def _show_folds(result: "FoldsResult", json: bool) -> None:
    from dlcli.evaluation.text import heading
    from dlcli.metrics.formatting import format_value

    if json:
        console.show_json(result)
        return
    for target, metrics in result["metrics"].items():
        rows = [[target, "mean", "std", "baseline"]]
        for name, score in metrics.items():
            rows.append(
                [
                    heading(name),
                    format_value(score["mean"]),
                    format_value(score["std"]),
                    format_value(score["baseline"]),
                ]
            )
        console.show_table(rows)
    log.info(f"Out-of-fold predictions: {result['predictions']}")


def resume(
    run: RunName = None,
    epochs: Annotated[int | None, Option("--epochs", metavar="N", min=1, help="Train to N epochs in all.")] = None,
    trust_code: TrustCode = False,
    json: Json = False,
) -> None:
    """Continue a stopped run or cross-validation exactly, or extend a finished run."""
    with _prints_to_stderr():
        result = dlcli.resume(run, epochs, trust_code)
    if isinstance(result, dict):
        _show_folds(result, json)
    else:
        _show_run(result, json)


def tune(config: ConfigFile, overrides: Overrides = None, run_dir: RunFolder = None, json: Json = False) -> None:
    """Search the config's tune.space. Run it again to continue, or twice at once to go faster."""
    from dlcli.evaluation.text import records

    result = dlcli.tune(config, overrides, run_dir)
    if json:
        console.show_json(result)
        return
    ranked = [
        {"trial": trial["number"], result["metric"]: trial["value"], **trial["settings"]}
        for trial in result["ranking"][:TRIALS_SHOWN]
    ]
    console.show_table(records(ranked))
    console.show_results(result["metrics"])
    log.info(f"Best config: {result['folder']}/best.yaml\nBest run: {result['folder']}/best")
