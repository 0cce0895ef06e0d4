# An .npz file of signals, 48 steps each, read by a recurrent layer.
data:
  path: samples/signals.npz
model:
  layers:
    - {type: GRU, units: 24}
    - Head
optimizer: {type: Adam, learning_rate: 1e-2}
