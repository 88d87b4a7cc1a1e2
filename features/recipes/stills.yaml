# The paper's appearance network, a video-text stream and detector regions, at the size of the 320 × 240 stills.
frames: 4
mixed_precision: true
streams:
  appearance: {type: timm, model: inception_resnet_v2.tf_in1k, size: 224}
  motion: {type: xclip, model: microsoft/xclip-base-patch32}
  regions: {type: detr, model: facebook/detr-resnet-50, regions: 10, short_side: 240}
