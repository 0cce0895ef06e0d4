"""Predicts with ONNX Runtime: pip install onnxruntime numpy (and tokenizers or pillow, for text or image files)."""

from typing import Any

import onnxruntime
from prepare import HERE, inputs, sample

session = onnxruntime.InferenceSession(HERE / "model.onnx", providers=["CPUExecutionProvider"])


def predict(rows: list[dict[str, Any]]) -> dict[str, Any]:
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs(rows)), strict=True))


if __name__ == "__main__":
    print(predict(sample()))
