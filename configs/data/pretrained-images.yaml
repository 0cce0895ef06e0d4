# A frozen ResNet-18 under a new last layer. It needs the `pretrained` extra, and one download.
data:
  path: samples/shapes
  columns: {image: {size: 64}}
model:
  layers:
    - {type: Pretrained, preset: "hf://timm/resnet18.a1_in1k", trainable: false}
    - Head
optimizer: {type: Adam, learning_rate: 1e-2}
