# A layer of your own, from the file beside this one. The run keeps a copy of it.
data:
  path: builtin:wine
model:
  layers:
    - {type: "layers.py:Gate", width: 24}
    - Head
optimizer: {type: Adam, learning_rate: 1e-2}
training: {epochs: 30, batch_size: 16}
