# The paper's 26 frames × 36 regions, at sizes that a CPU extracts in about five seconds a clip.
frames: 26
streams:
  appearance: {type: timm, model: inception_resnet_v2.tf_in1k, size: 139}
  motion: {type: xclip, int8: true}
  regions: {type: owlvit, regions: 36, long_side: 256, int8: true}
