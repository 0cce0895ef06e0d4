"""Predicts with LiteRT: pip install ai-edge-litert numpy (and tokenizers or pillow, for text or image files)."""

from typing import Any

from ai_edge_litert.interpreter import Interpreter
from prepare import HERE, MODEL, inputs, sample

run = Interpreter(model_content=(HERE / "model.tflite").read_bytes()).get_signature_runner()


def predict(rows: list[dict[str, Any]]) -> dict[str, Any]:
    outputs = run(**{MODEL["inputs"][name]["identifier"]: array for name, array in inputs(rows, ids=True).items()})
    for name, about in MODEL["outputs"].items():
        if about["gives_a_class"]:
            outputs[name] = [about["classes"][number] for number in outputs[name]]
    return outputs


if __name__ == "__main__":
    print(predict(sample()))
