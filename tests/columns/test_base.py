"""The contract that every column type keeps."""

import numpy as np
import pytest
from samples import column, fitted

from dlcli.config.columns import ColumnConfig
from dlcli.registry import COLUMN_TYPES

RAW = {
    "number": [1.5, None, 3.0],
    "category": ["a", "b", None],
    "tags": ["a|b", "", "b"],
    "date": ["2024-01-01", None, "2025-03-04 10:00"],
    "text": ["one two", "", "two one"],
    "image": np.arange(48, dtype=np.uint8).reshape(3, 4, 4),
    "array": np.arange(12.0).reshape(3, 2, 2),
    "mask": np.arange(12).reshape(3, 2, 2) % 3,
}


@pytest.mark.parametrize("kind", COLUMN_TYPES)
def test_every_column_type_keeps_the_contract(kind):
    encoder = fitted(kind, RAW[kind])
    encoded = encoder.encode(column(RAW[kind]))
    assert encoded.shape == (3, *encoder.shape)
    restored = type(encoder).model_validate_json(encoder.model_dump_json())
    restored = restored.with_asset(encoder.asset)
    np.testing.assert_equal(restored.encode(column(RAW[kind][2:])), encoded[2:])
    assert ColumnConfig(**encoder.settings()).type == kind
