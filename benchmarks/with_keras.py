"""A plain Keras script: NAME DATA EPOCHS STEPS_PER_EXECUTION XLA. Prints each epoch's seconds and the test accuracy."""

import itertools
import json
import sys
import tempfile
import time

import keras
from workloads import WORKLOADS, load

name, path, epochs, steps, xla = sys.argv[1], sys.argv[2], *map(int, sys.argv[3:])
layers, optimizer, batch_size = WORKLOADS[name]
x, y, x_test, y_test = load(path)
keras.utils.set_random_seed(0)
source = tensor = keras.Input(x.shape[1:], dtype=x.dtype)
named = {}
for spec in map(dict, layers):
    kind, wiring = spec.pop("type"), keras.tree.map_structure(named.get, spec.pop("from", None))
    layer = getattr(keras.layers, kind)(**spec)
    tensor = named[layer.name] = layer(**wiring) if isinstance(wiring, dict) else layer(wiring or tensor)
model = keras.Model(source, tensor)
model.compile(
    optimizer,
    "sparse_categorical_crossentropy",
    metrics=["accuracy"],
    steps_per_execution=steps,
    jit_compile=bool(xla) or "auto",
)
marks = [time.perf_counter()]
clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: marks.append(time.perf_counter()))
model.fit(x, y, batch_size, epochs, verbose=0, callbacks=[clock])
accuracy = model.evaluate(x_test, y_test, 500, verbose=0)[1]
with tempfile.TemporaryDirectory() as folder:
    model.save(f"{folder}/model.keras")
print(json.dumps({"epochs": [end - start for start, end in itertools.pairwise(marks)], "accuracy": accuracy}))
