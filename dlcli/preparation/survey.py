"""Looks a table over before anything is fitted: what each column is for, its type, and the splits."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dlcli.columns import TYPES, infer
from dlcli.columns.base import Fitting
from dlcli.columns.category import Category
from dlcli.columns.codes import find_codes
from dlcli.columns.identifiers import is_row_id
from dlcli.columns.number import Number
from dlcli.config import schema
from dlcli.config.column_names import match_column_names
from dlcli.config.schema import Config, Data
from dlcli.data import sources
from dlcli.data.numbers import parse_numbers
from dlcli.data.sources.folders import PATH_COLUMN
from dlcli.data.table import Array, Column, Table, subsample
from dlcli.errors import Problems, listing, suggest
from dlcli.events import log
from dlcli.files.folders import SUFFIXES
from dlcli.preparation import draws, hints
from dlcli.preparation.load import named_columns
from dlcli.preparation.placeholders import set_aside_unlabelled
from dlcli.splits.separation import Separation
from dlcli.splits.splitter import TRAIN, Splitter
from dlcli.targets.base import is_labelled
from dlcli.targets.outcomes import one_hot, ranks

SAMPLE_ROWS = 20_000
MIN_CLASS_ROWS = 4  # on average; with fewer, a metric for classes is more likely a mistake
TABULAR = ("number", "category", "tags", "date")


@dataclass
class Survey:
    config: Config
    table: Table
    targets: list[str] = field(default_factory=list)
    reconstructed: list[str] = field(default_factory=list)  # the targets that name an input
    types: dict[str, str] = field(default_factory=dict)
    features: list[str] = field(default_factory=list)
    dropped: dict[str, str] = field(default_factory=dict)  # column to the reason
    classes: dict[str, Category] = field(default_factory=dict)
    order_day_first: bool | None = None
    suggested: dict[str, dict[str, Any]] = field(default_factory=dict)  # options, by column, from the default model
    labelled: Array = field(init=False)
    splitter: Splitter = field(init=False)
    assignment: Array = field(init=False)
    separation: Separation = field(init=False)

    @property
    def data(self) -> Data:
        return self.config.require_data()

    def options(self, name: str) -> schema.Column:
        return self.data.columns.get(name) or schema.Column()

    def fitting(self, name: str, mask: Array, is_target: bool = False, **implied: Any) -> Fitting:
        stated, implied = self.options(name), self.suggested.get(name, {}) | implied
        options = stated.model_copy(
            update={key: value for key, value in implied.items() if getattr(stated, key) is None}
        )
        return Fitting(name, options, lambda: self.table.column(name, mask), is_target)

    def sample(self, name: str, mask: Array) -> list[Column]:
        return list(self.table.column(name, mask))

    def outcomes(self, mask: Array) -> list[Array]:
        """Each target that is classes or a number, at these rows, in a form to correlate."""
        outcomes = []
        for name in self.targets:
            if name in self.classes:
                outcomes.append(one_hot(np.concatenate(list(map(self.classes[name].encode, self.sample(name, mask))))))
            elif self.types.get(name) == "number" and name not in self.reconstructed:
                outcomes.append(ranks(np.concatenate([parse_numbers(piece)[0] for piece in self.sample(name, mask)])))
        return outcomes

    def own_rows(self) -> Array:
        """All but the rows of the files that the config names for validation and test."""
        apart = [name for name in ("validation", "test") if isinstance(getattr(self.data.split, name), str)]
        return np.concatenate([np.full(len(chunk), chunk.origin.split not in apart) for chunk in self.table.chunks])


def survey(config: Config, table: Table, assignment: Array | None = None, lent: Collection[str] = ()) -> Survey:
    """`lent` are the columns whose encoders come from an earlier run."""
    found = Survey(match_column_names(config, table.names), table)
    _find_targets(found)
    _check_names(found)
    _set_aside_unlabelled(found)
    _type_targets(found)
    draws.first_draw(found)
    _type_features(found)  # on a first draw, since the final one depends on what the inputs are
    draws.final_draw(found, assignment)
    _type_codes(found, lent)
    _check_options(found)
    return found


def _find_targets(found: Survey) -> None:
    data, names = found.data, found.table.names
    default = sources.default_target(data.path, found.table.chunks[0])
    found.targets = list(dict.fromkeys(data.target)) or ([default] if default else [])
    if not found.targets:
        raise found.config.error(
            ("data", "target"), f"name the column to predict. The columns are: {listing(names, 40)}."
        )
    groups = data.inputs or {"features": []}
    others = [
        name
        for name in names
        if name not in (*found.targets, *data.drop, default, data.id, data.weight, data.split.column)
    ]
    for name in found.targets:
        alone = not others and not data.inputs and not data.window and name in names
        if (name in groups and (name not in names or groups[name] == [name])) or (
            alone
            and (found.options(name).type or infer.infer_type([found.table.chunks[0][name]]))
            in (
                "image",
                "array",
            )
        ):
            found.reconstructed.append(name)
    if found.reconstructed and default and default not in (*found.targets, *data.columns) and not data.inputs:
        found.dropped[default] = "the labels"


def _check_names(found: Survey) -> None:
    problems, names = Problems(), set(found.table.names)
    for key, name in named_columns(found.data):
        if key[1] == "drop" and name in SUFFIXES and found.data.id:  # the column that the id's files would make
            continue
        if name not in names and name not in found.reconstructed:
            has_no_header = "column_2" in names and f"column_{len(names)}" in names
            headless = " The file has no header, so its columns are column_1, column_2, ..." if has_no_header else ""
            label = found.table.chunks[0].origin.label
            problems.add(
                found.config.error(key, f"{label} has no column '{name}'. {suggest(name, found.table.names)}{headless}")
            )
        elif key[1] == "target" and name in (*found.data.drop, found.data.id, found.data.weight):
            problems.add(
                found.config.error(key, f"'{name}' cannot be the target and also the id, the weight or dropped.")
            )
        elif key[1] == "inputs" and name in (*found.data.drop, found.data.id):
            problems.add(found.config.error(key, f"'{name}' cannot be an input and also the id or dropped."))
        elif key[-1] == "known" and name in found.targets:
            problems.add(found.config.error(key, f"the target '{name}' cannot be known in advance."))
    problems.raise_any()


def _set_aside_unlabelled(surveyed: Survey) -> None:
    names = [name for name in surveyed.targets if name not in surveyed.reconstructed]
    surveyed.table = set_aside_unlabelled(surveyed.config, surveyed.table, names)


def _type_targets(found: Survey) -> None:
    table, own = found.table, found.own_rows()
    found.labelled, some = np.ones(len(table), bool), subsample(own, 10 * SAMPLE_ROWS)
    for name in (name for name in found.targets if name not in found.reconstructed):
        kind = found.types[name] = found.options(name).type or _target_type(found, name, found.sample(name, some))
        if "target" not in TYPES[kind].roles or (found.data.window and kind != "number"):
            wanted = "a number" if found.data.window else "classes, tags, a number, an array, an image or a mask"
            raise found.config.error(
                ("data", "target"),
                f"'{name}' holds {kind}, but this target must be {wanted}. State its type under data.columns.",
            )
        if kind == "category":
            found.classes[name] = Category.fit(found.fitting(name, own, is_target=True, encode="ids"))
        probe = found.classes.get(name) or (Number(name=name) if kind == "number" else TYPES[kind].model_construct())
        found.labelled &= table.map(name, lambda column: is_labelled(column, probe))  # noqa: B023
    if not found.labelled.any():
        raise found.config.error(("data", "target"), f"no row has a value for {listing(found.targets)}.")
    if missing := int((~found.labelled).sum()):
        log.warning(f"Left out {missing:,} of {len(table):,} rows that have no {' or no '.join(found.targets)}")


def _target_type(found: Survey, name: str, sample: list[Column]) -> str:
    kind = infer.infer_type(sample)
    if kind in ("image", "array") and _is_mask(name, sample[0]):
        return "mask"
    if sample[0].origin.is_folder and name == "label":
        return "category"
    if (
        kind == "array"
        and sample[0].is_array
        and sample[0].values.ndim == 2
        and np.isin(sample[0].values, (0, 1)).all()
    ):
        return "tags"
    if kind in ("category", "text"):
        words = {word for piece in sample for word in piece.distinct()[0]}
        if len(words) > max(50, sum(map(len, sample)) / 2):
            raise found.config.error(
                ("data", "target"),
                f"'{name}' has a different value in most rows, such as {sample[0].cell(0)}, so it is neither classes"
                " nor a number.",
            )
        return "category"
    if kind != "number" or found.data.window:
        return kind
    values = np.unique(infer.finite_numbers(sample))
    options = found.options(name)
    if options.positive or options.threshold:
        return "category"
    if (values % 1).any() or options.scale:
        return "number"
    implied = hints.implied_target_type(found.config, name, len(values))
    measured = hints.measured_target_type(found.config, name, len(values))
    if measured == "category" and len(values) > max(infer.MAX_INTEGER_CLASSES, sum(map(len, sample)) / MIN_CLASS_ROWS):
        measured = None
    kind = implied or measured or ("category" if len(values) <= infer.MAX_INTEGER_CLASSES else "number")
    if implied:
        why = "as the loss or the last layer implies"
    elif measured:
        why = "as the metrics or the class weights imply"
    else:
        why = f"set data.columns.{name} to {'number' if kind == 'category' else 'category'} to change that"
    if len(values) > 2 or kind == "number":
        log.info(
            f"{name} has {len(values):,} different whole numbers: taken as"
            f" {'classes' if kind == 'category' else 'a number'}; {why}"
        )
    return kind


def _is_mask(name: str, column: Column) -> bool:
    if column.is_array:
        few = column.values.dtype.kind in "iub" and len(np.unique(column.values[:1000])) <= infer.MAX_INTEGER_CLASSES
        return few and (column.values.ndim > 2 or column.values.max() > 1)
    return bool(re.search("mask|seg|annot|label", name, re.IGNORECASE))


def _type_codes(surveyed: Survey, lent: Collection[str]) -> None:
    """Whole numbers that only name something, such as a user or a shop, are categories."""
    stated = [name for name, column in surveyed.data.columns.items() if column.type or column.scale or column.bins]
    settled = {*stated, *lent, *surveyed.targets, *surveyed.data.split.order_columns}
    numbers = [name for name in surveyed.features if surveyed.types[name] == "number" and name not in settled]
    if surveyed.reconstructed or not numbers:
        return
    training = (surveyed.assignment == TRAIN) & surveyed.labelled
    for why, names in find_codes(surveyed.table, numbers, training, surveyed.outcomes).items():
        surveyed.types |= dict.fromkeys(names, "category")
        log.info(
            f"Taken as categories, being ids that repeat ({why}): {listing(names)}. To keep one a quantity, set"
            f" data.columns.{names[0]} to number"
        )


def _type_features(found: Survey) -> None:
    data, table = found.data, found.table
    known = data.window.known if data.window else []
    if data.inputs:
        names = list(dict.fromkeys([*(name for columns in data.inputs.values() for name in columns), *known]))
    else:
        apart = {data.id, data.weight, data.split.column, *data.drop, *found.dropped}
        apart |= set() if data.window else set(found.targets) - set(found.reconstructed)
        apart |= {PATH_COLUMN} if table.chunks[0].origin.is_folder else set()
        names = [name for name in table.names if name not in apart]
    is_wide = any(isinstance(values, np.ndarray) for values in table.chunks[0].columns.values())
    some = subsample(
        found.assignment == TRAIN, 500 if is_wide else max(1000, min(SAMPLE_ROWS, 2_000_000 // max(len(names), 1)))
    )
    sampled, problems = table.select(some), Problems()
    sorted_by = _sorted_by(found, some)
    for name in names:
        chosen = bool(data.inputs) or name in (*data.columns, *found.targets, *known)
        with problems.collect():
            sample = list(sampled.column(name))
            kind = found.types.get(name) or found.options(name).type or infer.infer_type(sample)
            if not chosen and name == data.split.group:
                found.dropped[name] = "the split's groups"
            elif not chosen and len(names) > 1 and is_row_id(sample, kind, table.names, sorted_by):
                found.dropped[name] = "an id"
            elif not chosen and data.window and name == data.split.order and kind == "number":
                found.dropped[name] = "the order of the rows"
            else:
                found.types[name] = kind
                found.features.append(name)
    problems.raise_any()


def _sorted_by(surveyed: Survey, mask: Array) -> str | None:
    """The target's type, if these rows come class by class, or from its lowest range to its highest."""
    strata = surveyed.splitter.strata[mask]
    changes = np.count_nonzero(np.diff(strata))
    if not 0 < changes < len(np.unique(strata)):
        return None
    return "category" if surveyed.classes else "number"


def _check_options(found: Survey) -> None:
    problems = Problems()
    for name, options in found.data.columns.items():
        if kind := found.types.get(name):
            allowed = TYPES[kind].options
            for key in sorted(options.model_fields_set - {"type", *allowed}):
                message = f"'{name}' is {kind}, which has no option '{key}'. Its options: {listing(allowed)}."
                problems.add(found.config.error(("data", "columns", name, key), message))
            if name in found.features and "input" not in TYPES[kind].roles:
                problems.add(found.config.error(("data", "columns", name), f"a {kind} can only be a target."))
    problems.raise_any()
