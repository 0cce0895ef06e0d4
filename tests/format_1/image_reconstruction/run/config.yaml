name: image_reconstruction
seed: 42
data:
  path: ../rows.csv
  target: [image]
  drop: []
  columns:
    image: {type: image, size: 8, channels: 3}
  split: {validation: 0.1, test: 0.2}
  read:
    missing: []
model:
  layers:
  - {type: Conv2D, filters: 2, kernel_size: 3, padding: same, activation: tanh}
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
