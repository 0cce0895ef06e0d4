# One hidden layer, trained by plain gradient descent. The last layer gives logits.
data:
  path: builtin:mnist
model:
  layers:
    - Flatten
    - {type: Dense, units: 32, activation: relu}
    - {type: Dense, units: auto}
optimizer: {type: SGD, learning_rate: 0.1}
loss: {type: SparseCategoricalCrossentropy, from_logits: true}
training: {epochs: 12, batch_size: 128}
