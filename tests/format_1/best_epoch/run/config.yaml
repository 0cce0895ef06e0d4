name: best_epoch
seed: 42
data:
  path: ../rows.csv
  target: [tier, spend]
  id: id
  drop: []
  weight: weight
  columns:
    age: {type: number, scale: standard}
    visits: {type: number, scale: bins, bins: 3}
    city: {type: category, encode: embedding}
    joined: {type: date}
    tier: {type: category}
    spend: {type: number}
  split: {validation: 0.1, test: 0.2}
  read:
    missing: []
model:
  layers:
  - {type: Dense, name: hidden, units: 4, activation: tanh}
  - {type: Head, from: hidden, target: tier}
  - {type: Head, from: hidden, target: spend}
optimizer: {type: Adam, learning_rate: 0.01}
loss: {tier: sparse_categorical_crossentropy, spend: mean_squared_error}
metrics:
  tier: [accuracy]
  spend: [rmse]
training:
  epochs: 2
  batch_size: 8
  monitor: val_loss
  keep: best
  class_weight: {tier: balanced}
  loss_weights: {}
  callbacks: []
  diagnostics: false
  checkpoint_seconds: 30.0
runtime: {device: auto, precision: float32, strategy: auto, compile: auto, deterministic: false, memory: 4GB}
