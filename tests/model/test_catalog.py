"""Keras's public objects by name."""

import inspect

import pytest

from dlcli.config.load import load_config
from dlcli.model import catalog
from dlcli.model.factory import KerasFactory


@pytest.mark.parametrize("kind", catalog.KINDS)
def test_every_public_keras_object_resolves_by_name(kind):
    objects, (module, base) = KerasFactory(load_config({})), catalog.KINDS[kind]
    public = {
        name: value
        for name, value in vars(module).items()
        if name[0] != "_" and name not in ("get", "serialize", "deserialize")
    }
    classes = {
        name: value
        for name, value in public.items()
        if inspect.isclass(value) and issubclass(value, base) and value is not base
    }
    assert classes or kind == "activation"
    for name, value in classes.items():
        assert objects.find(kind, name, ()) is objects.find(kind, name.upper(), ()) is value
        assert not catalog.parameters(value)[1]
    for name in (
        name for name, value in public.items() if inspect.isfunction(value) and kind in ("loss", "metric", "activation")
    ):
        assert callable(objects.find(kind, name, ()))
