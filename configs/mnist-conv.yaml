# A convolutional network from a block, with augmentation that is off outside training.
data:
  path: builtin:mnist
model:
  blocks:
    stage:
      params: {filters: 32}
      layers:
        - {type: Conv2D, filters: $filters, kernel_size: 3, padding: same, activation: relu}
        - MaxPooling2D
  layers:
    - {type: RandomTranslation, height_factor: 0.05, width_factor: 0.05, fill_mode: constant}
    - stage
    - {type: stage, filters: 64}
    - Flatten
    - {type: Dropout, rate: 0.4}
    - Head
optimizer:
  type: Adam
  learning_rate: {type: CosineDecay, initial_learning_rate: 3e-3, decay_steps: auto}
training: {epochs: 6, batch_size: 128}
