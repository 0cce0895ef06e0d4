name: text_backbone
seed: 42
data:
  path: ../rows.csv
  target: [mood]
  drop: []
  columns:
    text: {type: text, max_length: 16, tokenizer: /deleted/preset}
    mood: {type: category, positive: happy}
  split: {validation: 0.1, test: 0.2}
  read:
    missing: []
model:
  layers:
  - {type: Pretrained, preset: /deleted/preset}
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
runtime: {device: auto, precision: float32, strategy: auto, compile: auto, deterministic: false, memory: 4GB}
