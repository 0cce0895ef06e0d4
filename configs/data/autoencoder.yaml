# The target is the input itself. Predictions give each row's error, which is large for odd rows.
data:
  path: builtin:breast_cancer
  target: features
training: {epochs: 30}
