"""Looks a table over before anything is fitted: what each column is for, its type, and the splits."""

from dataclasses import dataclass

from dlcli.config.schema import Config, Data
from dlcli.data.table import Array, Table
from dlcli.encoding.encoding import Encoding
from dlcli.preparation.checks import check_column_names, check_column_options
from dlcli.preparation.draws import Draw, final_draw, first_draw, separate
from dlcli.preparation.feature_columns import FeatureColumns, type_features, with_codes
from dlcli.preparation.hints import ModelHints, model_hints
from dlcli.preparation.placeholders import set_aside_unlabelled
from dlcli.preparation.target_columns import TargetColumns, name_targets, type_targets
from dlcli.splits.separation import Separation
from dlcli.tasks.base import Task, TaskData, task_of


@dataclass(frozen=True)
class Survey:
    """What the data turned out to hold."""

    table: Table
    task: Task
    hints: ModelHints
    targets: TargetColumns
    features: FeatureColumns
    separation: Separation
    draw: Draw

    @property
    def data(self) -> Data:
        """The config's section, with any order that was found in the rows."""
        return self.draw.splitter.data


def survey(config: Config, table: Table, assignment: Array | None = None, earlier: Encoding | None = None) -> Survey:
    """The config must spell its columns as the table does. An `earlier` run lends its encoders."""
    data = config.require_data()
    task = task_of(config)
    names = name_targets(data, table, task)
    check_column_names(data, table, task, names)
    hints = model_hints(config, names.all)
    table = set_aside_unlabelled(data, table, task, {name: hints.targets[name] for name in names.columns})
    targets = type_targets(data, table, task, names, hints.targets)

    # The final draw depends on what the inputs are, so those are typed on a first one.
    first = first_draw(data, table, task, targets, config.seed)
    features = type_features(data, table, task, targets, first.training, first.splitter.strata)
    separation = separate(first.splitter, table, task, targets, features.types, config.training.init_from)
    draw = final_draw(first, separation.splitter, assignment)

    lent = earlier.columns if earlier else {}
    features = with_codes(draw.splitter.data, table, targets, features, draw.training, lent)
    check_column_options(data, targets.types | features.types, features.types)
    earlier_task = earlier.task if earlier else None
    task = task.fitted(TaskData(data, table, draw.assignment, names.all, features.types, hints.has_model, earlier_task))
    features = features.without(task.unused_columns)
    return Survey(table, task, hints, targets, features, separation, draw)
