# CLIP's image embedding of each frame, 512 wide.
frames: 20
streams:
  appearance: {type: transformers, model: openai/clip-vit-base-patch32}
