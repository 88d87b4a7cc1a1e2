# The LFAN paper's three streams. Widths: 1536, 1024, and 36 × 1024.
frames: 26
streams:
  appearance: {type: timm, model: inception_resnet_v2.tf_in1k}
  motion: {type: i3d}
  regions: {type: faster_rcnn, regions: 36}
