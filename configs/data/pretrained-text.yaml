# Sentence vectors from MiniLM. It needs the `pretrained` extra, and one download.
data:
  path: samples/reviews.csv
  target: mood
  inputs: {text: [text]}
model:
  layers:
    - {type: Pretrained, preset: "hf://sentence-transformers/all-MiniLM-L6-v2"}
    - Head
optimizer: {type: Adam, learning_rate: 1e-2}
