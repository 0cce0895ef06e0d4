# Dropout in a Functional model, with a connection that skips past it.
data:
  path: builtin:wine
model:
  layers:
    - {type: Dense, name: hidden, from: features, units: 32, activation: relu}
    - {type: Dropout, name: thinned, from: hidden, rate: 0.3}
    - {type: Concatenate, from: [features, thinned]}
    - Head
training: {epochs: 60, batch_size: 16}
