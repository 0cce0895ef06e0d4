"""Gives the column names in a config the letter case that they have in the data."""

from collections.abc import Collection, Iterable

from dlcli.cells.rows import by_folded, folded
from dlcli.config.document import Key, Node
from dlcli.config.load import from_root
from dlcli.config.merge import merge
from dlcli.config.schema import Config

# Where a config names columns: as values (alone, or in lists), and as the keys of a map.
_AS_VALUES = {
    ("data", "target"),
    ("data", "id"),
    ("data", "drop"),
    ("data", "weight"),
    ("data", "split", "group"),
    ("data", "split", "order"),
    ("data", "split", "column"),
    ("data", "window", "series"),
    ("data", "window", "known"),
    ("data", "window", "static"),
    ("model", "layers", "target"),
    ("model", "layers", "from"),
}
_AS_KEYS = {("data", "columns"), ("training", "loss_weights")}
_AS_FIGURES = {("training", "monitor"), ("training", "callbacks", "monitor"), ("tune", "metric")}
PACKED_INPUT = "features"
DEFAULT_INPUTS = (PACKED_INPUT, "future", "static", "calendar", "smoothed")


def match_column_names(config: Config, columns: Iterable[str]) -> Config:
    """A name is changed only if no column has it, and just one has it in another letter case or spacing."""
    root = _Matcher(config, list(columns)).matched(config.root, ())
    return config if root.plain() == config.root.plain() else from_root(root)


def spellings(columns: Collection[str]) -> dict[str, str]:
    """Each name under its `folded` form, unless another has the same."""
    return {key: names[0] for key, names in by_folded(columns).items() if len(names) == 1}


class _Matcher:
    """Walks a config, and respells each name of a column."""

    def __init__(self, config: Config, columns: list[str]) -> None:
        self.spellings = spellings(columns)
        data = config.require_data()
        self.inputs = {*DEFAULT_INPUTS, *(data.inputs or ())}
        self.layers = {layer.name for layer in config.model.layers} if config.model else set()
        self.targets = [self._column(name) for name in data.target]
        self.has_named_inputs = bool(data.inputs)
        by_target = {
            ("loss",): isinstance(config.loss, dict),
            ("metrics",): isinstance(config.metrics, dict),
            ("training", "class_weight"): config.training.has_class_weights_by_target,
        }
        self.maps = _AS_KEYS | {key for key, is_map in by_target.items() if is_map}

    def matched(self, node: Node, key: Key) -> Node:
        """`key` leaves out the indices of lists."""
        if isinstance(node.value, list):
            return Node([self.matched(item, key) for item in node.value], node.place)
        if isinstance(node.value, dict):
            return Node(self._map(node.value, key), node.place)
        if isinstance(node.value, str):
            return Node(self._text(node.value, key), node.place)
        return node

    def _map(self, children: dict[str, Node], key: Key) -> dict[str, Node]:
        matched: dict[str, Node] = {}
        for stated, child in children.items():
            name = self._column(stated) if key in self.maps else stated
            child = self.matched(child, (*key, name))
            # An override in another letter case refines what the file says about the same column.
            matched[name] = merge(matched[name], child, (*key, name)) if name in matched else child
        return matched

    def _text(self, text: str, key: Key) -> str:
        if key in _AS_FIGURES:
            return self._figure(text)
        if key[:3] == ("model", "layers", "from"):
            is_no_column = self.has_named_inputs or text in self.inputs or text in self.layers
            return text if is_no_column else self._column(text)
        if key[-1] == "target" and text in self.inputs:  # an input to reconstruct
            return text
        if key in _AS_VALUES or key[:2] == ("data", "inputs"):
            return self._column(text)
        return text

    def _column(self, name: str) -> str:
        return self.spellings.get(folded(name), name)

    def _figure(self, figure: str) -> str:
        """With several targets, a figure is called [val_]TARGET_METRIC."""
        if len(self.targets) < 2:
            return figure
        prefix = "val_" if figure.startswith("val_") else ""
        rest = figure.removeprefix(prefix)
        for target in sorted(self.targets, key=len, reverse=True):
            if rest.casefold().startswith(f"{target.casefold()}_"):
                return prefix + target + rest[len(target) :]
        return figure
