# SigLIP 2's embedding of three frames, 768 wide. The starter model reads these.
frames: 3
streams:
  appearance: {type: siglip, model: google/siglip2-base-patch16-224, int8: true}
