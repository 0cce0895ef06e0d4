"""Makes the layer for one place in the graph, sized by what it reads and by the target that it predicts."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import keras

from dlcli.columns.base import TokenSequence
from dlcli.columns.inputs import Input
from dlcli.config.document import Key
from dlcli.config.merge import fold
from dlcli.config.schema import Layer
from dlcli.model.factory import VALUE_RANGE, KerasFactory
from dlcli.model.head import make_head
from dlcli.model.layers import LayerCall, make_layer_call
from dlcli.model.losses import head_of
from dlcli.model.node import Node, raw_input_from
from dlcli.model.outputs import predicted_target
from dlcli.model.positions import add_positions, make_position_table
from dlcli.model.pretrained import BackboneLoader, make_pretrained, preset_arguments
from dlcli.patches.keras_layers import mask_of
from dlcli.targets.base import Target

# These may get unscaled values, which half precision could not hold. So what reaches them as float32 stays so.
_PREPROCESSING_LAYERS = ("rescaling", "normalization", "reshape", "flatten", "permute", "concatenate", "masking")


@dataclass(frozen=True)
class CallSite:
    """One place in the graph where a layer is to be called."""

    spec: Layer
    key: Key
    name: str  # as the config and the summary have it
    path: str  # the name, after those of the blocks around it
    keras_name: str
    sources: list[Node]
    input_tensors: Any
    is_output: bool

    @property
    def raw_input(self) -> Input | None:
        return raw_input_from(self.sources)

    @property
    def tokens(self) -> TokenSequence | None:
        """The text that it reads, if it reads one."""
        return self.raw_input.columns[0].token_sequence if self.raw_input else None


@dataclass(frozen=True)
class NewLayer:
    """A layer that is yet to be called, with what its node will say about it."""

    layer_type: str
    call: LayerCall
    weights_owner: Any = None  # the Keras layer whose weights are saved under the call site's path
    activation: str | None = None  # only where the call does not show it
    block_nodes: list[Node] = field(default_factory=list)


@dataclass(frozen=True)
class LayerMaker:
    """Makes every type of layer but a block."""

    factory: KerasFactory
    targets: list[Target]
    backbones: BackboneLoader
    synchronized: bool  # whether BatchNormalization joins its statistics across replicas

    def make(self, site: CallSite) -> NewLayer:
        match fold(site.spec.type):
            case "head":
                return self._head(site)
            case "pretrained":
                return self._pretrained(site)
            case "positionembedding":
                return self._position_embedding(site)
            case _:
                return self._keras_layer(site)

    def make_wrapper(self, site: CallSite, block: NewLayer) -> NewLayer:
        """A layer such as TimeDistributed, around a block."""
        spec = site.spec.model_copy(update={"layer": block.call.layer})
        wrapper = self._keras_layer(replace(site, spec=spec))
        return replace(wrapper, activation=block.activation, block_nodes=block.block_nodes)

    def _head(self, site: CallSite) -> NewLayer:
        target = self._target(site)
        layer, activation = make_head(
            self.factory, target, site.input_tensors, site.keras_name, site.spec.arguments, site.key
        )
        return NewLayer("Head", LayerCall(layer), layer, activation)

    def _pretrained(self, site: CallSite) -> NewLayer:
        preset, trained = preset_arguments(self.factory.config, site.spec.arguments, site.key)
        with self.factory.errors_at(site.key, f"cannot use {preset}"):
            layer = make_pretrained(self.backbones, preset, trained, site.input_tensors, site.tokens, site.keras_name)
        return NewLayer("Pretrained", LayerCall(layer), layer, "linear")

    def _position_embedding(self, site: CallSite) -> NewLayer:
        sequence = site.input_tensors
        if sequence.ndim != 3 or sequence.shape[1] is None:
            raise ValueError("expected (steps, width)")
        source = site.sources[0]
        if source.is_input and mask_of(source.input_tensors) is not None:
            raise ValueError("inside this block it would drop the padding mask. Put it right after the Embedding")
        table = make_position_table(self.factory, sequence, site.keras_name, site.spec.arguments, site.key)
        return NewLayer("PositionEmbedding", LayerCall(lambda x: add_positions(x, table)), table, "linear")

    def _keras_layer(self, site: CallSite) -> NewLayer:
        """One of Keras's layers or operations, or the user's own."""
        auto = {
            "input_dim": partial(self._id_count, site),
            "units": partial(self._units, site),
            "filters": partial(self._units, site),
        }
        defaults = {
            "value_range": VALUE_RANGE,
            "synchronized": self.synchronized,
            "input_dim": "auto",
            "mask_zero": site.tokens is not None,
        }
        if _stays_float32(site):
            defaults["dtype"] = "float32"
        call = make_layer_call(self.factory, site.spec, site.key, site.keras_name, auto, defaults)
        layer_type = type(call.layer).__name__ if call.layer else site.spec.type
        return NewLayer(layer_type, call, call.layer)

    def _target(self, site: CallSite) -> Target:
        return predicted_target(self.factory.config, self.targets, site.name, site.spec, site.key)

    def _units(self, site: CallSite) -> int:
        target = self._target(site)
        is_softmax = fold(site.spec.arguments.get("activation")) == "softmax"
        fewest = target.fewest_softmax_units if is_softmax else 1
        return max(head_of(self.factory, target).units, fewest)

    def _id_count(self, site: CallSite) -> int:
        if not site.raw_input:
            raise self.factory.config.error(
                site.key, "input_dim: auto needs this layer to read an input of ids or text. Give a number."
            )
        return site.raw_input.id_count or 1  # if these are no ids, the guard says so


def _stays_float32(site: CallSite) -> bool:
    """Even under mixed precision."""
    if site.is_output:
        return True
    if fold(site.spec.type) not in _PREPROCESSING_LAYERS:
        return False
    return all(tensor.dtype == "float32" for tensor in keras.tree.flatten(site.input_tensors))
