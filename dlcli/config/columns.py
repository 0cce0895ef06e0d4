"""An entry of `data.columns`. Its options are declared by the column types and target kinds, not here."""

import builtins
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from dlcli.config.fields import Section, as_object
from dlcli.registry import COLUMN_TYPES, TARGET_KINDS

Options = TypeVar("Options", bound=Section)


class ColumnConfig(Section):
    """What the config states about one column: its type, and options of that type or of its target kind."""

    model_config = ConfigDict(extra="allow")
    type: str | None = Field(default=None, description="Inferred when left out")

    @property
    def options(self) -> Mapping[str, Any]:
        return self.model_extra or {}

    def options_for(self, declared: builtins.type[Options], defaults: Mapping[str, Any] | None = None) -> Options:
        """The options that one class declares. `defaults` fill in those that are not stated."""
        values = {**(defaults or {}), **self.options}
        return declared.model_validate({key: values[key] for key in declared.model_fields if key in values})

    @model_validator(mode="before")
    @classmethod
    def _check_options(cls, stated: Any) -> Any:
        """The column's type may not be known before the data is read, so here an option only has to suit some type."""
        if not isinstance(stated, dict):
            return stated
        own_type = stated.get("type")
        errors = list(_type_errors(own_type))
        for key, value in stated.items():
            if key != "type":
                errors += _option_errors(key, value, None if errors else own_type)
        if errors:
            raise ValidationError.from_exception_data(cls.__name__, errors)
        return stated

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: Any) -> Any:
        choices: dict[str, list[Any]] = {}
        for declared in declared_options():
            for key, schema in declared.model_json_schema()["properties"].items():
                if schema not in choices.setdefault(key, []):
                    choices[key].append(schema)
        types = {"enum": list(COLUMN_TYPES)}
        properties = {"type": types | {"description": cls.model_fields["type"].description}}
        properties |= {key: each[0] if len(each) == 1 else {"anyOf": each} for key, each in choices.items()}
        return {"anyOf": [types, {"type": "object", "properties": properties, "additionalProperties": False}]}


ColumnEntry = Annotated[ColumnConfig, BeforeValidator(as_object)]


def declared_options() -> Iterator[type[Section]]:
    """The `Options` of every target kind and column type."""
    return chain((kind.Options for kind in TARGET_KINDS.values()), (kind.Options for kind in COLUMN_TYPES.values()))


def _type_errors(name: Any) -> Iterator[Any]:
    if name is not None and name not in list(COLUMN_TYPES):
        *others, last = map(repr, sorted(COLUMN_TYPES))
        expected = f"{', '.join(others)} or {last}"
        yield {"type": "literal_error", "loc": ("type",), "input": name, "ctx": {"expected": expected}}


def _option_errors(key: str, value: Any, own_type: str | None) -> list[Any]:
    """None if some class takes this value; else those of the first class that has such an option."""
    own = [COLUMN_TYPES[own_type].Options] if own_type else []
    first_errors: list[Any] = []
    for declared in chain(own, declared_options()):
        if key not in declared.model_fields:
            continue
        try:
            declared.model_validate({key: value})
        except ValidationError as error:
            first_errors = first_errors or error.errors()
        else:
            return []
    return first_errors or [{"type": "extra_forbidden", "loc": (key,), "input": value}]
