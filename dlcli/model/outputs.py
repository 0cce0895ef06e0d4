"""Which layers are the model's outputs, and which target each predicts."""

from dlcli.config.document import Key
from dlcli.config.fields import LocatedSection
from dlcli.config.layers import Placed
from dlcli.config.merge import fold
from dlcli.config.schema import Layer
from dlcli.errors import listing, suggest
from dlcli.model.node import Node
from dlcli.targets.base import Target

# Where one of these ends the model, the layer before it computes the output's values, so it is an output too.
_FINISHING_LAYERS = ("activation", "softmax", "reshape", "flatten")


def output_indices(placed: Placed) -> set[int]:
    """From the config alone: the layers that nothing reads, and those that only an activation or a reshape follows."""
    specs = [spec for spec, _ in placed]
    referenced = {reference.split("[")[0] for spec in specs for reference in spec.sources}
    indices: set[int] = set()
    for index in reversed(range(len(specs))):
        following = index + 1
        is_read_by_next = following < len(specs) and specs[following].source is None
        if is_read_by_next:
            is_output = following in indices and fold(specs[following].type) in _FINISHING_LAYERS
        else:
            is_output = specs[index].name not in referenced
        if is_output:
            indices.add(index)
    return indices


def predicted_target(config: LocatedSection, targets: list[Target], name: str, spec: Layer, key: Key) -> Target:
    """The target that the layer called `name` states, or is called after, or else the only one."""
    by_name = {target.name: target for target in targets}
    if not targets:
        raise config.error(key, "this layer takes its size from the target, so the config needs a 'data' section.")
    if spec.target:
        if spec.target not in by_name:
            raise config.error((*key, "target"), f"'{spec.target}' is no target. {suggest(spec.target, by_name)}")
        return by_name[spec.target]
    if name in by_name:
        return by_name[name]
    if len(by_name) > 1:
        raise config.error(
            key, f"there are several targets, so say which '{name}' predicts with 'target': {listing(by_name)}."
        )
    return targets[0]


def outputs_by_target(
    config: LocatedSection, targets: list[Target], nodes: list[Node], unconsumed: list[Node]
) -> dict[str, Node]:
    """The node that predicts each target, by the target's key."""

    def target_of(node: Node) -> Target:
        assert node.spec
        return predicted_target(config, targets, node.name, node.spec, node.key)

    predicted = {target_of(node).name for node in unconsumed}
    # A layer that others read is an output too, if it is the last to name a target that nothing else predicts.
    last_to_name = {}
    for node in nodes:
        if node.spec and node.spec.target and node.spec.target not in predicted:
            last_to_name[node.spec.target] = node

    outputs: dict[str, Node] = {}
    for node in (*unconsumed, *last_to_name.values()):
        target = target_of(node)
        if first := outputs.get(target.key):
            raise config.error(
                first.key,
                f"nothing reads '{first.name}', so both it and '{node.name}' would predict '{target.name}'. Check the"
                " 'from' keys.",
            )
        outputs[target.key] = node
    for target in targets:
        if target.key not in outputs:
            raise config.error(
                ("model", "layers"),
                f"no layer predicts '{target.name}'. Add {{type: Head, from: LAYER, target: {target.name}}}.",
            )
    return {target.key: outputs[target.key] for target in targets}
