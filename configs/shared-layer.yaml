# One layer, with one set of weights, reads the sepal and then the petal.
data:
  path: builtin:iris
  inputs:
    sepal: [sepal length (cm), sepal width (cm)]
    petal: [petal length (cm), petal width (cm)]
model:
  layers:
    - {type: Dense, name: shape, from: sepal, units: 16, activation: relu}
    - {reuse: shape, name: petal_shape, from: petal}
    - {type: Concatenate, from: [shape, petal_shape]}
    - Head
optimizer: {type: Adam, learning_rate: 1e-2}
training: {epochs: 40, batch_size: 16}
