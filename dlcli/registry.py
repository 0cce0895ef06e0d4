"""Every column type, target kind and task, by name. A new one is its module, and a line here.

Each is imported when it is first used, so a command loads only the kinds that it needs.
"""

import pkgutil
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Generic, TypeVar

if TYPE_CHECKING:
    from dlcli.columns.base import Encoder
    from dlcli.targets.base import Target
    from dlcli.tasks.base import Task

Kind = TypeVar("Kind")


class Registry(Mapping[str, type[Kind]], Generic[Kind]):
    """The classes that implement one contract. Where several could serve, the first is taken."""

    def __init__(self, name_field: str, locations: dict[str, str]) -> None:
        self.name_field = name_field  # the field in which each class states its name
        self._entries: dict[str, str | type[Kind]] = dict(locations)

    def __getitem__(self, name: str) -> type[Kind]:
        entry = self._entries[name]
        if not isinstance(entry, str):
            return entry
        kind = pkgutil.resolve_name(entry)
        self._entries[name] = kind
        return kind

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def register(self, kind: Any) -> Any:
        """A class decorator, for a kind from outside dlcli. It is tried before dlcli's own."""
        name = kind.model_fields[self.name_field].default
        others = {other: entry for other, entry in self._entries.items() if other != name}
        self._entries = {name: kind} | others
        return kind

    def restore(self, saved: Any) -> Any:
        """The instance that a saved map of fields describes. An instance passes through."""
        if not isinstance(saved, dict):
            return saved
        name = saved[self.name_field]
        if name not in self._entries:
            raise ValueError(f"the {self.name_field} '{name}' is not registered")
        kind: Any = self[name]
        return kind.model_validate(saved)


COLUMN_TYPES: "Registry[Encoder]" = Registry(
    "type",
    {
        "mask": "dlcli.columns.mask:Mask",
        "image": "dlcli.columns.image:Image",
        "date": "dlcli.columns.date:Date",
        "number": "dlcli.columns.number:Number",
        "array": "dlcli.columns.array:NumberArray",
        "tags": "dlcli.columns.tags:Tags",
        "text": "dlcli.columns.text:Text",
        "category": "dlcli.columns.category:Category",
    },
)

TARGET_KINDS: "Registry[Target]" = Registry(
    "kind",
    {
        "binary": "dlcli.targets.binary:Binary",
        "multiclass": "dlcli.targets.multiclass:Multiclass",
        "multilabel": "dlcli.targets.multilabel:Multilabel",
        "mask": "dlcli.targets.mask:MaskTarget",
        "quantiles": "dlcli.targets.quantiles:Quantiles",
        "number": "dlcli.targets.number:NumberTarget",
        "forecast": "dlcli.targets.forecast:ForecastTarget",
        "array": "dlcli.targets.array:ArrayTarget",
        "image": "dlcli.targets.image:ImageTarget",
        "reconstruction": "dlcli.targets.reconstruction:Reconstruction",
    },
)

TASKS: "Registry[Task]" = Registry(
    "name",
    {
        "windows": "dlcli.tasks.windows.task:Windows",
        "forecast": "dlcli.tasks.forecast.task:Forecast",
        "supervised": "dlcli.tasks.supervised:Supervised",
    },
)
