import uuid

import pyarrow as pa

from dlcli.data.sources.typed import from_arrow


def test_parquet_uuids_are_their_text():
    key = uuid.UUID(int=12345)
    assert from_arrow(pa.array([key.bytes, None], pa.uuid())).to_pylist() == [str(key), None]
