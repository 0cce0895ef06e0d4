"""Looks at a config without training it."""

from typing import Any

from dlcli.config.load import with_defaults
from dlcli.config.schema import Config
from dlcli.global_state import isolated
from dlcli.model import summary
from dlcli.model.build import build
from dlcli.model.check import check_objects
from dlcli.model.factory import KerasFactory
from dlcli.pipeline.data import describe_data, load_data
from dlcli.pipeline.fit import make_loop
from dlcli.pipeline.records import resolved_config
from dlcli.pipeline.setup import begin, set_up


@isolated()
def check(config: Config) -> dict[str, Any]:
    start = begin(config)
    job = set_up(start, load_data(config, earlier=start.earlier))
    if not job.ready:  # a frozen backbone would first run over all the data
        make_loop(job, None)
    splits = {name: len(rows) for name, rows in job.data.dataset.splits.items()}
    return {"config": resolved_config(job), "rows": splits, "plan": vars(job.plan), "findings": job.data.findings}


@isolated()
def summarise(config: Config) -> dict[str, Any]:
    factory = KerasFactory(config)
    check_objects(factory)
    if config.data is None:
        return summary.describe(build(factory, None))
    described = describe_data(config)
    complete = with_defaults(described.survey.config, described.defaults)
    return summary.describe(build(factory.with_config(complete), described.encoding))
