# A tiny Functional model: naming what a layer reads is all that it takes.
data:
  path: builtin:mnist
  split: {validation: 0.2}
model:
  layers:
    - {type: Flatten, name: flat, from: x}
    - {type: Dense, name: wider, from: flat, units: 20, activation: relu}
    - {type: Dense, name: narrower, from: wider, units: 14, activation: relu}
    - {type: Head, from: narrower}
training: {epochs: 20}
