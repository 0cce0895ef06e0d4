name: forecast
seed: 42
data:
  path: ../rows.csv
  target: [units]
  drop: []
  columns:
    date: {type: date, format: '%d/%m/%Y'}
    shop: {type: category, encode: one_hot}
    offer: {type: number, scale: standard}
    units: {type: number, scale: standard}
  split: {validation: 0.1, test: 0.2, order: date}
  read:
    missing: []
  window:
    length: 7
    horizon: 3
    series: shop
    known: [offer]
model:
  layers:
  - {type: Flatten, from: features, name: past}
  - {type: Flatten, from: future, name: planned}
  - type: Concatenate
    from: [past, planned]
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
