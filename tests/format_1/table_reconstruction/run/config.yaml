name: table_reconstruction
seed: 42
data:
  path: ../rows.csv
  target: [features]
  drop: []
  columns:
    age: {type: number, scale: standard}
    visits: {type: number, scale: standard}
    city: {type: category, encode: one_hot}
    spend: {type: number, scale: standard}
  split: {validation: 0.1, test: 0.2}
  read:
    missing: []
model:
  layers:
  - {type: Dense, name: hidden, units: 4, activation: tanh}
  - Head
optimizer: {type: Adam, learning_rate: 0.01}
loss: mean_squared_error
metrics: [rmse]
training:
  epochs: 2
  batch_size: 8
  monitor: val_loss
  keep: last
  loss_weights: {}
  callbacks: []
  diagnostics: false
  checkpoint_seconds: 30.0
runtime: {device: auto, precision: float32, strategy: auto, compile: auto, deterministic: false, memory: 4GB}
