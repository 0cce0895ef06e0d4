"""The data of a job: read, typed, split, encoded and audited. Nothing here needs Keras."""

from dataclasses import dataclass, field
from typing import Any

from dlcli.config.column_names import match_column_names
from dlcli.config.load import with_defaults
from dlcli.config.schema import Config
from dlcli.data.cut_texts import cut_texts
from dlcli.data.table import SPLITS, Array, Table
from dlcli.encoding.dataset import Dataset, encode_table, fit_priors
from dlcli.encoding.encoding import Encoding
from dlcli.encoding.fingerprint import Fingerprint
from dlcli.errors import Problems, listing, suggest
from dlcli.events import log
from dlcli.preparation.audit import audit
from dlcli.preparation.encoders import fit_encoding
from dlcli.preparation.load import read_table
from dlcli.preparation.survey import Survey, survey
from dlcli.recipes.choose import choose
from dlcli.recipes.columns import column_defaults
from dlcli.rundir.directory import RunDir
from dlcli.splits.ancestry import Ancestry
from dlcli.splits.splitter import TRAIN, VALIDATION, load_splits


@dataclass
class Described:
    survey: Survey
    encoding: Encoding
    defaults: dict[str, Any]  # what the data decides, as a config beneath the user's
    about: str = ""  # the default model, if it is used


@dataclass
class Data:
    dataset: Dataset
    assignment: Array
    fingerprint: str
    defaults: dict[str, Any] = field(default_factory=dict)
    dropped: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    ancestry: Ancestry = field(default_factory=Ancestry)  # the rows that this run and its ancestors learn from

    def complete(self, config: Config) -> Config:
        """The config, with the data's spelling of its columns and all that the data decides."""
        return with_defaults(match_column_names(config, self.dataset.table.names), self.defaults)


def describe_data(
    config: Config, table: Table | None = None, assignment: Array | None = None, earlier: Encoding | None = None
) -> Described:
    found = survey(config, table or read_table(config), assignment, earlier.columns if earlier else ())
    config = found.config
    if not config.model:
        found.suggested = column_defaults(found)
    encoding = fit_encoding(found, earlier)
    _check_target_names(config, found.targets)
    columns = {name: encoder.settings() for name, encoder in encoding.columns.items()}
    for target in encoding.targets:
        if target.encoder and target.name not in columns:
            columns[target.name] = {"type": target.encoder.type} | (
                {"positive": target.classes[1]} if target.kind == "binary" else {}
            )
    for name, files in encoding.files.items():
        columns[name]["folder"] = files.folder
    split: dict[str, Any] = dict(found.splitter.fractions())
    if found.data.split.order:
        split["order"] = found.data.split.order
    defaults: dict[str, Any] = {"data": {"target": found.targets, "columns": columns, "split": split}}
    if config.model:
        return Described(found, encoding, defaults)
    rows = int((found.assignment == TRAIN).sum())
    recipe = choose(config, encoding, rows)
    return Described(
        found,
        encoding,
        defaults | recipe.config(config, rows, bool((found.assignment == VALIDATION).any())),
        recipe.about,
    )


def _check_target_names(config: Config, targets: list[str]) -> None:
    problems = Problems()
    for key, stated in (
        (("loss",), config.loss),
        (("metrics",), config.metrics),
        (("training", "loss_weights"), config.training.loss_weights),
    ):
        for name in (name for name in stated if name not in targets) if isinstance(stated, dict) else ():
            problems.add(config.error((*key, name), f"'{name}' is no target. {suggest(name, targets)}"))
    problems.raise_any()


def load_data(
    config: Config, table: Table | None = None, assignment: Array | None = None, earlier: Encoding | None = None
) -> Data:
    described = describe_data(config, table, assignment, earlier)
    found, encoding = described.survey, described.encoding
    config = found.config  # with the data's spelling of its columns
    fingerprint = Fingerprint(encoding)
    digest = fingerprint.of(found.table.chunks)
    dataset = _encoded(config, encoding, found.table, found.assignment)
    fingerprint.require_same_images()
    used_up = found.separation.used_up(found.assignment)
    for name in SPLITS:
        if name not in (*dataset.splits, *used_up) and (name == "train" or getattr(found.data.split, name)):
            why = (
                "Each needs more rows than the window's length and horizon."
                if encoding.window
                else "There are too few rows with a target."
            )
            raise config.error(("data", "split", name), f"the {name} split is empty. {why}")
    fit_priors(dataset)
    _announce(dataset, described.about)
    findings = [*found.separation.findings(found.assignment), *audit(dataset), *cut_texts(dataset)]
    for finding in findings:
        log.warning(finding)
    ancestry = found.separation.ancestry(found.assignment)
    return Data(dataset, found.assignment, digest, described.defaults, list(found.dropped), findings, ancestry)


def reload_data(config: Config, run: RunDir) -> Data:
    encoding = Encoding.load(run)
    table = read_table(config, encoding)
    fingerprint = Fingerprint(encoding)
    digest = fingerprint.of(table.chunks)
    fingerprint.require(run, config.require_data().path, "Restore it, or start a new run with training.init_from.")
    for target in encoding.targets:
        if getattr(config.require_data().columns.get(target.name), "threshold", None) == "best_f1":
            target.threshold = None  # it is chosen again once training ends
    assignment = load_splits(run)
    dataset = _encoded(config, encoding, table, assignment)
    fingerprint.require_same_images()
    return Data(dataset, assignment, digest, findings=run.record()["data"]["findings"])


def _encoded(config: Config, encoding: Encoding, table: Table, assignment: Array) -> Dataset:
    return encode_table(encoding, table, assignment, config.runtime.memory_bytes // 2, config.require_data().weight)


def _announce(dataset: Dataset, about: str) -> None:
    unit = "windows" if dataset.timeline else "rows"
    log.info(f"Data: {', '.join(f'{len(rows):,} {name}' for name, rows in dataset.splits.items())} {unit}")
    for item in dataset.encoding.inputs:
        kinds: dict[str, list[str]] = {}
        for column in item.columns:
            kinds.setdefault(column.type, []).append(column.name)
        what = (
            "; ".join(f"{kind}: {listing(names, 8)}" for kind, names in kinds.items())
            if item.is_packed
            else item.columns[0].describe()
        )
        log.info(f"Input {item.name}: {what}")
    for target in dataset.encoding.targets:
        log.info(f"Target {target.name}: {target.describe()}")
    if dataset.timeline:
        dataset.timeline.report_gaps()
    if about:
        log.info(f"The config has no model, so it gets {about}")
