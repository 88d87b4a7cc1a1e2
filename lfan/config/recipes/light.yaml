# Appearance, motion and detector regions from the Hub, sized for a CPU.
frames: 4
mixed_precision: true
streams:
  appearance: {type: transformers, model: facebook/dinov2-small}
  motion: {type: xclip, model: microsoft/xclip-base-patch32}
  regions: {type: detr, model: facebook/detr-resnet-50, regions: 36, short_side: 256}
