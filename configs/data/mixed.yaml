# Text, a date, a number, a category and tags in one table. Each gets a tower of its own.
data:
  path: samples/reviews.csv
  target: mood
  id: review_id
