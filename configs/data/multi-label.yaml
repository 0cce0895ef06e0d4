# Any number of tags for each row.
data:
  path: samples/reviews.csv
  target: topics
  id: review_id
  drop: [bought, amount, country, mood]
  columns:
    topics: {type: tags, separator: "|"}
