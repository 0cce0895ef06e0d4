# Handwritten digits of 8 × 8 pixels, bundled with scikit-learn: no download.
data:
  path: builtin:digits
model:
  layers:
    - Flatten
    - {type: Dense, name: hidden, units: 128, activation: relu}
    - {type: Dropout, rate: 0.2}
    - Head
optimizer: {type: Adam, learning_rate: 3e-3}
training: {epochs: 20}
