# Two wide layers. `repeat` makes copies with weights of their own.
data:
  path: builtin:mnist
model:
  layers:
    - Flatten
    - {type: Dense, units: 512, activation: relu, repeat: 2}
    - Head
optimizer: rmsprop
training: {epochs: 5, batch_size: 128}
