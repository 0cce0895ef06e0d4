"""Checks what a config says about columns against the data."""

from collections.abc import Collection, Mapping

from dlcli.config.document import Key
from dlcli.config.schema import Config, Data
from dlcli.data.table import Table
from dlcli.errors import Problems, listing, suggest
from dlcli.files.folders import file_suffixes
from dlcli.preparation.target_columns import TargetNames
from dlcli.registry import COLUMN_TYPES
from dlcli.targets.base import kinds_for
from dlcli.tasks.base import Task


def check_column_names(data: Data, table: Table, task: Task, targets: TargetNames) -> None:
    known = {*table.names, *targets.reconstructed}
    problems = Problems()
    for key, name in data.named_columns():
        if key[1] == "drop" and data.id and name in file_suffixes():  # the column that the id's files would make
            continue
        if name not in known:
            problems.add(data.error(key, _no_such_column(table, name)))
        elif key[1] == "target" and name in (*data.drop, data.id, data.weight):
            problems.add(data.error(key, f"'{name}' cannot be the target and also the id, the weight or dropped."))
        elif key[1] == "inputs" and name in (*data.drop, data.id):
            problems.add(data.error(key, f"'{name}' cannot be an input and also the id or dropped."))
    with problems.collect():
        task.check_targets(data, targets.all)
    problems.raise_any()


def _no_such_column(table: Table, name: str) -> str:
    message = f"{table.chunks[0].origin.label} has no column '{name}'. {suggest(name, table.names)}"
    if "column_2" in table.names and f"column_{len(table.names)}" in table.names:
        return f"{message} The file has no header, so its columns are column_1, column_2, ..."
    return message


def check_column_options(data: Data, types: Mapping[str, str], features: Collection[str]) -> None:
    problems = Problems()
    for name, stated in data.columns.items():
        if name not in types:
            continue
        column_type = COLUMN_TYPES[types[name]]
        declared = [column_type.Options, *(kind.Options for kind in kinds_for(types[name]))]
        allowed = dict.fromkeys(key for options in declared for key in options.model_fields)
        for key in sorted(stated.options.keys() - allowed):
            message = f"'{name}' is {types[name]}, which has no option '{key}'. Its options: {listing(allowed)}."
            problems.add(data.error(("data", "columns", name, key), message))
        if name in features and not column_type.can_be_input:
            problems.add(data.error(("data", "columns", name), f"a {types[name]} can only be a target."))
    problems.raise_any()


def check_maps_by_target(config: Config, targets: list[str]) -> None:
    maps: dict[Key, object] = {
        ("loss",): config.loss,
        ("metrics",): config.metrics,
        ("training", "loss_weights"): config.training.loss_weights,
    }
    problems = Problems()
    for key, stated in maps.items():
        for name in stated if isinstance(stated, dict) else ():
            if name not in targets:
                problems.add(config.error((*key, name), f"'{name}' is no target. {suggest(name, targets)}"))
    problems.raise_any()
