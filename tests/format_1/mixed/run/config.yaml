name: fixture
seed: 42
data:
  path: ../rows.csv
  target: [mood, amount]
  id: review_id
  drop: []
  columns:
    bought: {type: date}
    country:
      type: category
      encode: one_hot
      keep: [NA]
    topics: {type: tags, separator: '|'}
    size: {type: category, encode: embedding}
    text: {type: text, max_length: 16, bigrams: false}
    mood: {type: category, positive: unhappy}
    amount: {type: number}
  split: {validation: 0.1, test: 0.2}
  read:
    missing: []
model:
  blocks:
    wide:
      layers:
      - {type: Dense, units: 4, activation: relu}
      - BatchNormalization
  layers:
  - {type: Embedding, from: text, output_dim: 2}
  - PositionEmbedding
  - {type: GlobalAveragePooling1D, name: words}
  - type: Concatenate
    from: [features, words]
  - {type: wide, name: trunk, repeat: 2}
  - {type: Head, from: trunk, target: mood}
  - {type: Head, from: trunk, target: amount}
optimizer: Adam
loss: {mood: binary_crossentropy, amount: mean_squared_error}
metrics:
  mood: [accuracy]
  amount: [rmse]
training:
  epochs: 2
  batch_size: 32
  monitor: val_loss
  keep: best
  loss_weights: {}
  callbacks: []
  diagnostics: false
  checkpoint_seconds: 30.0
runtime: {device: auto, precision: float32, strategy: auto, compile: auto, deterministic: false, memory: 4GB}
