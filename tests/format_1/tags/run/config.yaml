name: tags
seed: 42
data:
  path: ../rows.csv
  target: [topics]
  drop: []
  columns:
    stars: {type: number, scale: standard}
    mood: {type: category, encode: one_hot}
    topics: {type: tags, separator: '|'}
  split: {validation: 0.1, test: 0.2}
  read:
    missing: []
model:
  layers:
  - {type: Dense, name: hidden, units: 4, activation: tanh}
  - Head
optimizer: {type: Adam, learning_rate: 0.01}
loss: binary_crossentropy
metrics: [accuracy]
training:
  epochs: 2
  batch_size: 8
  monitor: val_loss
  keep: last
  loss_weights: {}
  callbacks: []
  diagnostics: false
  checkpoint_seconds: 30.0
runtime: {device: auto, precision: float32, strategy: auto, compile: xla, deterministic: false, memory: 4GB}
