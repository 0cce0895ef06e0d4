"""Reads the data that a config names."""

from typing import Any

from dlcli.config import schema
from dlcli.config.document import Key
from dlcli.config.schema import Config, Data
from dlcli.data import sources
from dlcli.data.sources.reading import Reading
from dlcli.data.table import Table


def named_columns(data: Data) -> list[tuple[Key, str]]:
    """Each column that the config names, with the key that names it."""
    window = data.window or schema.Window(length=1)
    groups: dict[Key, Any] = {
        ("target",): data.target,
        ("id",): [data.id],
        ("drop",): data.drop,
        ("weight",): [data.weight],
        ("split", "group"): [data.split.group],
        ("split", "order"): data.split.order_columns,
        ("split", "column"): [data.split.column],
        ("window", "series"): [window.series],
        ("window", "known"): window.known,
        **{("columns", name): [name] for name in data.columns},
        **{("inputs", name): columns for name, columns in (data.inputs or {}).items()},
    }
    return [(("data", *key), name) for key, names in groups.items() for name in names if name]


def training_reading(config: Config) -> Reading:
    data = config.require_data()
    expected = frozenset(name for _, name in named_columns(data))
    return Reading(data.read, expected=expected, budget=config.runtime.memory_bytes)


def read_table(config: Config) -> Table:
    return Table.collect(
        sources.read_data(config.require_data(), training_reading(config)), config.runtime.memory_bytes // 2
    )
