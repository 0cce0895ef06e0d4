"""Looks at a config without training it."""

from dataclasses import asdict
from typing import Any, TypedDict

from dlcli.config.schema import Config
from dlcli.global_state import isolated
from dlcli.model import summary
from dlcli.model.build import build_model
from dlcli.model.check import check_objects
from dlcli.model.factory import KerasFactory
from dlcli.pipeline.data import complete, describe_data, load_data
from dlcli.pipeline.environment import start
from dlcli.pipeline.fit import make_loop
from dlcli.pipeline.run_files import resolved_config
from dlcli.pipeline.setup import set_up
from dlcli.rundir.model_summary import ModelSummary


class CheckResult(TypedDict):
    """What `check` returns."""

    config: dict[str, Any]  # resolved, as a run's config.yaml would have it
    rows: dict[str, int]  # the number of examples in each split
    plan: dict[str, str | int]  # the fields of `Plan`
    findings: list[str]


@isolated()
def check(config: Config) -> CheckResult:
    environment = start(config)
    job = set_up(environment, load_data(config, earlier=environment.earlier))
    if not job.frozen_backbones:  # those would first run over all the data
        make_loop(job, None)
    splits = {name: len(examples) for name, examples in job.dataset.splits.items()}
    return {"config": resolved_config(job), "rows": splits, "plan": asdict(job.plan), "findings": job.data.findings}


@isolated()
def summarise(config: Config) -> ModelSummary:
    factory = KerasFactory(config)
    check_objects(factory)
    if config.data is None:
        return summary.describe(build_model(factory, None))
    description = describe_data(config)
    factory = factory.with_config(complete(config, description.survey.table, description.defaults))
    return summary.describe(build_model(factory, description.encoding))
