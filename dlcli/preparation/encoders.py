"""Fits the encoders on the training rows, and groups the columns into the model's inputs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain

from dlcli.columns.base import Encoder, Fitting, RecipeContext, Settings
from dlcli.columns.inputs import Input
from dlcli.config.column_names import PACKED_INPUT
from dlcli.encoding.encoding import Encoding, UniqueNames
from dlcli.errors import InputError, Problems, listing
from dlcli.events import log, progress
from dlcli.files.loading import named_files
from dlcli.preparation.hints import Reader
from dlcli.preparation.survey import Survey
from dlcli.preparation.target_columns import own_rows
from dlcli.registry import COLUMN_TYPES, TARGET_KINDS
from dlcli.splits.splitter import TRAIN
from dlcli.targets.base import Target, TargetFitting

MOST_BINS = 48
FEWEST_BINS = 3
ROWS_IN_A_BIN = 10
MOST_BINNED_FEATURES = 600


@dataclass(frozen=True)
class Fitted:
    """An encoding, and the columns that it leaves out."""

    encoding: Encoding
    dropped: dict[str, str]  # each with the reason


def fit_encoding(survey: Survey, earlier: Encoding | None = None) -> Fitted:
    """`earlier` lends its encoders to the columns that it shares with this data."""
    data = survey.data
    encoders, dropped = _fit_features(survey, earlier.columns if earlier else {})
    keys = UniqueNames()
    inputs = _inputs(survey, encoders, list(earlier.columns) if earlier else [], keys)
    earlier_targets = {target.name: target for target in earlier.targets} if earlier else {}
    names = survey.targets.names
    targets = [
        _reconstruction(survey, name, keys(name), inputs)
        if name in names.reconstructed
        else _fit_target(survey, name, keys(name), inputs, earlier_targets.get(name))
        for name in names.all
    ]
    files = named_files(survey.table.chunks[0].origin)
    encoding = Encoding(
        task=survey.task,
        inputs=inputs,
        targets=targets,
        id=data.id,
        order=data.split.order if isinstance(data.split.order, str) else None,
        file_columns=survey.table.names,
        read=data.read,
        files={name: each for name, each in files.items() if name in (*encoders, *names.all)},
    )
    return Fitted(encoding, dropped)


def _fit_features(survey: Survey, lent: Mapping[str, Encoder]) -> tuple[dict[str, Encoder], dict[str, str]]:
    """The encoders, and why each other column is left out."""
    data = survey.data
    fittings = _feature_fittings(survey)
    encoders = {}
    dropped = dict(survey.features.dropped)
    problems = Problems()
    with progress("Fitting encoders", len(fittings)) as advance:
        for name, fitting in fittings.items():
            with problems.collect():
                if name in lent and data.column(name).type in (None, lent[name].type):
                    encoders[name] = lent[name]
                    continue
                encoder = _fit_feature(survey, fitting)
                is_asked_for = data.inputs or name in (
                    *data.columns,
                    *survey.targets.names.all,
                    *survey.task.required_features,
                )
                if not is_asked_for and (reason := encoder.why_useless(fitting.pieces)):
                    dropped[name] = reason
                else:
                    encoders[name] = encoder
            advance(1)
    if problems.messages:
        raise InputError(
            *problems.messages,
            "To train without a column, add it to data.drop; to read it another way, state its type under"
            " data.columns.",
        )
    for reason in dict.fromkeys(dropped.values()):
        log.info(f"Not used, being {reason}: {listing(name for name, why in dropped.items() if why == reason)}")
    if not encoders:
        raise data.error(
            ("data",),
            "no column is left to predict from. To use a column that was left out, state its type under data.columns.",
        )
    return encoders, dropped


def _feature_fittings(survey: Survey) -> dict[str, Fitting]:
    """With the options that the default models want, if the config has no model."""
    table = survey.table
    training = survey.draw.training
    held_out = (survey.draw.assignment > TRAIN) & own_rows(survey.data, table)
    context = None if survey.hints.has_model else _recipe_context(survey)
    fittings = {}
    for name, type_name in survey.features.types.items():
        fitting = Fitting(
            name,
            table.pieces(name, training),
            survey.data.column(name),
            held_out=table.pieces(name, held_out),
            layer_types=survey.hints.layer_types,
        )
        if context and name not in survey.targets.names.all:
            fitting = replace(fitting, defaults=COLUMN_TYPES[type_name].default_options(fitting, context))
        fittings[name] = replace(fitting, defaults={**fitting.defaults, **survey.task.column_defaults(name)})
    return fittings


def _recipe_context(survey: Survey) -> RecipeContext:
    targets = survey.targets
    inputs = [COLUMN_TYPES[kind] for name, kind in survey.features.types.items() if name not in targets.names.all]
    quantities = max(sum(column_type.is_quantity for column_type in inputs), 1)
    bins = int(min(MOST_BINS, survey.draw.training.sum() / ROWS_IN_A_BIN, MOST_BINNED_FEATURES / quantities))
    # An autoencoder would have to predict the bins, and a window would multiply them.
    suits_bins = bins >= FEWEST_BINS and not targets.names.reconstructed and survey.task.rows_are_examples
    has_file_target = any(COLUMN_TYPES[kind].opens_files for kind in targets.types.values())
    return RecipeContext(
        bins=bins if suits_bins else 0,
        is_only_input=len(inputs) == 1,
        is_split_by_time=bool(survey.data.split.order),
        predicts_pixels=has_file_target or bool(targets.names.reconstructed),
    )


def _fit_feature(survey: Survey, fitting: Fitting) -> Encoder:
    """With the options that follow from how the model reads the column."""
    name = fitting.name
    type_name = survey.features.types[name]
    column_type = COLUMN_TYPES[type_name]
    implied: Settings = column_type.reconstruction_options if survey.targets.names.reconstructed else {}
    if backbone := _reader(survey, name, survey.hints.backbones):
        implied = column_type.options_for_backbone(str(backbone.preset))
    elif embedding := _reader(survey, name, survey.hints.embeddings):
        as_ids = column_type.options_for_embedding(fitting.stated)
        if as_ids is not None:
            implied = as_ids
            fitting = _with_shared_vocabulary(survey, fitting, embedding)
    implied_type = COLUMN_TYPES[str(implied.get("type", type_name))]
    return implied_type.fit(replace(fitting, defaults={**fitting.defaults, **implied}))


def _with_shared_vocabulary(survey: Survey, fitting: Fitting, embedding: Reader) -> Fitting:
    """Columns that share an Embedding are fitted on each other's rows too."""
    sharers = [name for name in survey.features.types if _reader(survey, name, survey.hints.embeddings) == embedding]
    training = survey.draw.training
    return replace(fitting, pieces=lambda: chain(*(survey.table.column(name, training) for name in sharers)))


def _reader(survey: Survey, name: str, readers: Mapping[str | None, Reader]) -> Reader | None:
    """The layer that reads this column as an input of its own."""
    if not readers:
        return None
    groups = survey.data.inputs
    keys: list[str | None] = [group for group, columns in groups.items() if columns == [name]] if groups else [name]
    if keys and len(groups or survey.features.types) == 1:
        keys.append(None)
    return next((readers[key] for key in keys if key in readers), None)


def _inputs(survey: Survey, encoders: dict[str, Encoder], earlier_order: list[str], keys: UniqueNames) -> list[Input]:
    groups = survey.data.inputs or _default_groups(encoders, earlier_order)
    inputs = []
    for name, layout in survey.task.lay_out_inputs(groups).items():
        alone = [column for column in layout.columns if not encoders[column].is_packed]
        if not layout.columns or (alone and len(layout.columns) > 1):
            raise survey.data.error(
                ("data", "inputs", name),
                f"an input needs a column, and some types cannot share one. Give {listing(alone)} its own.",
            )
        columns = [encoders[column] for column in layout.columns]
        inputs.append(Input.model_validate(layout._asdict() | {"name": name, "key": keys(name), "columns": columns}))
    survey.task.check_inputs(survey.data, inputs)
    return inputs


def _default_groups(encoders: dict[str, Encoder], earlier_order: list[str]) -> dict[str, list[str]]:
    """The columns that can be packed are one input, and each other column is one of its own."""
    rank = {name: index for index, name in enumerate(earlier_order)}
    names = sorted(encoders, key=lambda name: rank.get(name, len(rank)))
    packed = [name for name in names if encoders[name].is_packed]
    groups = {PACKED_INPUT: packed} if packed else {}
    for name in names:
        if not encoders[name].is_packed:
            groups[f"{name}_" if name in groups else name] = [name]
    return groups


def _reconstruction(survey: Survey, name: str, key: str, inputs: list[Input]) -> Target:
    sources = [item for item in inputs if item.name == name]
    targets = (kind.of_input(source, key) for source in sources for kind in TARGET_KINDS.values())
    target = next(filter(None, targets), None)
    if target is None:
        raise survey.data.error(
            ("data", "target"),
            f"'{name}' cannot be reconstructed: it must be an input of images, arrays, numbers or one-hot categories.",
        )
    return target


def _fit_target(survey: Survey, name: str, key: str, inputs: list[Input], earlier: Target | None) -> Target:
    table = survey.table
    stated = survey.data.column(name)
    type_name = survey.targets.types[name]
    training = table.pieces(name, survey.draw.training & survey.targets.labelled)
    encoder = survey.targets.labels[name].encoder
    if encoder is None:
        column_type = COLUMN_TYPES[type_name]
        everywhere = table.pieces(name, own_rows(survey.data, table) & survey.targets.labelled)
        fitting = Fitting(name, everywhere if column_type.lists_all_classes else training, stated, is_target=True)
        implied = column_type.options_as_target(fitting, [item.columns[0] for item in inputs])
        encoder = column_type.fit(replace(fitting, defaults=implied))
    target = TargetFitting(key, encoder, stated, training, survey.task.target_steps, earlier)
    return survey.task.fit_target(target, inputs)
