# A week of sales for each shop, with an 80% interval, from its history and the offers that are planned.
data:
  path: samples/sales.csv
  target: units
  split: {order: date}
  window: {horizon: 7, series: shop, known: [offer]}
