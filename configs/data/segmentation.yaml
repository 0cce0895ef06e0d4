# A class for each pixel. `dlcli predict -o FOLDER` writes the masks.
data:
  path: samples/masks.csv
  target: mask
  columns: {mask: mask}
training: {epochs: 6}
