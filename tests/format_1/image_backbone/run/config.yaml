name: image_backbone
seed: 42
data:
  path: ../rows.npz
  target: [y]
  drop: []
  columns:
    x: {type: image, size: 8, channels: 3}
    y:
      type: category
      positive: '1'
  split: {validation: 0.1, test: 0.2}
  read:
    missing: []
model:
  layers:
  - {type: Pretrained, name: backbone, preset: /deleted/preset, trainable: true}
  - Head
optimizer: {type: SGD, learning_rate: 0.05}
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
runtime: {device: auto, precision: float32, strategy: auto, compile: auto, deterministic: false, memory: 4GB}
