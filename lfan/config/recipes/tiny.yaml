# The cheapest three streams: one small network, and motion from pixels.
frames: 6
streams:
  appearance: {type: timm, model: resnet18.a1_in1k, size: 96}
  motion: {type: difference}
  regions: {type: timm, model: resnet18.a1_in1k, size: 96, cells: 3}
