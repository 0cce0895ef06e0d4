"""What the schema is made of: its base classes, and the types of value that several sections share."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr

from dlcli.config.document import Key, Node, Place
from dlcli.errors import InputError


def _as_text(value: Any) -> Any:
    """Column and class names such as 2020 or true are names all the same."""
    return str(value).lower() if isinstance(value, bool | int | float) else value


def as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def as_object(value: Any) -> Any:
    return {"type": value} if isinstance(value, str) else value


Arguments = dict[str, Any]  # of a Keras constructor or a block, by name
Name = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=str | float | bool)]
Names = Annotated[list[Name], BeforeValidator(as_list, json_schema_input_type=Name | list[Name])]
Count = Annotated[int, Field(ge=1, le=2**31 - 1)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Section(BaseModel):
    """A map in a config. It is frozen, and takes no unknown key and no value of another type."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, defer_build=True)


class LocatedSection(Section):
    """A section that knows where it was written, so that a stage can name a mistake without the whole config."""

    _root: Node = PrivateAttr(default_factory=lambda: Node({}, Place("config", Path.cwd())))

    def locate(self, root: Node) -> None:
        self._root = root
        for _, value in self:
            if isinstance(value, LocatedSection):
                value.locate(root)

    def error(self, key: Key, message: str) -> InputError:
        """`key` starts at the top of the config."""
        return error_at(self._root, key, message)


def error_at(root: Node, key: Key, message: str) -> InputError:
    dotted = ".".join(map(str, key))
    prefix = f"{dotted}: " if key else ""
    return InputError(f"{root.find(key).place}: {prefix}{message}".strip())
