"""Commands about configs: init, check, summary and schema."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import dlcli
from dlcli.cli import console
from dlcli.cli.options import ConfigFile, Json, Overrides
from dlcli.errors import InputError
from dlcli.events import log
from dlcli.rundir.model_summary import ModelSummary, RunSummary


def init(
    data: Annotated[str, Argument(metavar="DATA", help="A file, folder, glob, https URL or builtin:NAME.")],
    overrides: Overrides = None,
    target: Annotated[
        list[str] | None, Option("--target", metavar="COLUMN", help="The column to predict. Repeat it for several.")
    ] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help="Default: the data's name, with .yaml.")
    ] = None,
    horizon: Annotated[
        int | None, Option("--horizon", metavar="STEPS", min=1, help="Forecast so many steps of each series.")
    ] = None,
) -> None:
    """Write a complete, commented config that fits the data.

    Example: dlcli init customers.csv --target Churn
    """
    path = dlcli.init(data, target, output, overrides, horizon)
    console.show(str(path))
    log.info(f"Look it over, then run: dlcli train {path}")


def check(config: ConfigFile, overrides: Overrides = None, json: Json = False) -> None:
    """Run all the checks that train makes before its first step, and write nothing."""
    result = dlcli.check(config, overrides)
    if json:
        console.show_json(result)
    elif result["findings"]:
        console.show(f"{config} is ready to train, with {len(result['findings'])} warning(s) about the data.")
    else:
        console.show(f"{config} is ready to train.")


def summary(
    source: Annotated[str | None, Argument(metavar="[CONFIG or RUN]", help="Default: the latest run.")] = None,
    overrides: Overrides = None,
    json: Json = False,
) -> None:
    """Show the layers, wiring, shapes and parameter counts; for a run, its results too."""
    from dlcli import api
    from dlcli.rundir.lookup import find_run, is_config_file

    if overrides and not is_config_file(source):
        raise InputError("Overrides apply to a config, not to a run. Give the run's config.yaml.")
    if source and is_config_file(source):
        _show_model(api.summary(source, overrides), json)
        return
    result = api.Run(find_run(source)).summary()
    _show_model(result, json)
    if not json:
        _show_outcome(result)


def _show_model(model: ModelSummary, json: bool) -> None:
    from dlcli.evaluation import text

    if json:
        console.show_json(model)
        return
    console.show_table(text.layers(model), left=4)
    console.show(text.totals(model))


def _show_outcome(result: RunSummary) -> None:
    status = f"{result['run']}: {result['status']} after {result['epochs']} epochs"
    if result["kept_epoch"] is not None:
        status += f", keeping epoch {result['kept_epoch']}"
    console.show(status + "\n")
    console.show_results(result["metrics"], result["findings"], result["metric_labels"])


def schema() -> None:
    """Print the config's JSON Schema, for editors."""
    from dlcli.config.schema import Config

    console.show_json({"$schema": "https://json-schema.org/draft/2020-12/schema", **Config.model_json_schema()})
