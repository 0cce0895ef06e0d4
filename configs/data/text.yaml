# Text to a class, with the default model. Run make.py first, for this and its neighbours.
data:
  path: samples/reviews.csv
  target: mood
  id: review_id
  inputs: {text: [text]}
  columns: {text: text}
