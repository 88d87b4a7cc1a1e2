# X-CLIP's embedding of each frame, 512 wide.
frames: 16
mixed_precision: true
streams:
  motion: {type: xclip, model: microsoft/xclip-base-patch32}
