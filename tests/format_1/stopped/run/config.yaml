name: stopped
seed: 42
data:
  path: ../rows.csv
  target: [bought]
  drop: []
  columns:
    age: {type: number, scale: standard}
    visits: {type: number, scale: standard}
    city: {type: category, encode: one_hot}
    bought: {type: category, positive: 'yes'}
  split: {validation: 0.1, test: 0.2}
  read:
    missing: []
model:
  layers:
  - {type: Dense, name: hidden, units: 4, activation: tanh}
  - BatchNormalization
  - {type: Dropout, rate: 0.2}
  - Head
optimizer: {type: Adam, learning_rate: 0.01}
loss: binary_crossentropy
metrics: [log_loss, auc, accuracy]
training:
  epochs: 3
  batch_size: 8
  monitor: val_loss
  keep: best
  loss_weights: {}
  callbacks: [ReduceLROnPlateau]
  diagnostics: false
  checkpoint_seconds: 30.0
runtime: {device: auto, precision: float32, strategy: auto, compile: auto, deterministic: false, memory: 4GB}
