name: custom_code
seed: 42
data:
  path: ../rows.csv
  target: [spend]
  drop: []
  columns:
    age: {type: number, scale: standard}
    city: {type: category, encode: one_hot}
    spend: {type: number}
  split: {validation: 0.1, test: 0.2}
  read:
    missing: []
model:
  layers:
  - {type: 'code/own.py:Gate', width: 3}
  - Head
optimizer: {type: Adam, learning_rate: 0.01}
loss: code/own.py:soft_error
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
