# A folder with a folder of images for each class.
data:
  path: samples/shapes
training: {epochs: 10}
