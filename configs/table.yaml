# A table with two classes, class weights, a tuned threshold and early stopping. `dlcli tune` searches its space.
data:
  path: builtin:breast_cancer
  columns:
    diagnosis: {positive: malignant, threshold: best_f1}
model:
  layers:
    - {type: Dense, name: hidden, units: 32, activation: relu}
    - {type: Dense, units: 16, activation: relu}
    - Head
optimizer: {type: Adam, learning_rate: 1e-3}
metrics: [accuracy, auc, recall]
training:
  epochs: 60
  class_weight: balanced
  early_stopping: {patience: 8}
tune:
  trials: 12
  space:
    optimizer.learning_rate: {low: 1e-4, high: 3e-2, log: true}
    model.layers.hidden.units: [16, 32, 64]
