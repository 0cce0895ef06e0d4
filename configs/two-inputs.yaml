# Two groups of columns, each with its own tower, predict a number.
data:
  path: builtin:diabetes
  inputs:
    person: [age, sex, bmi, bp]
    blood: [s1, s2, s3, s4, s5, s6]
model:
  layers:
    - {type: Dense, name: from_person, from: person, units: 8, activation: relu}
    - {type: Dense, name: from_blood, from: blood, units: 8, activation: relu}
    - {type: Concatenate, from: [from_person, from_blood]}
    - Head
optimizer: {type: Adam, learning_rate: 3e-3}
metrics: [rmse, r2]
training: {epochs: 40}
