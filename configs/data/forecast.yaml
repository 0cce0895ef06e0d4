# A week of sales for each shop, from four weeks of history and the offers that are planned.
data:
  path: samples/sales.csv
  target: units
  split: {order: date}
  window: {length: 28, horizon: 7, series: shop, known: [offer]}
