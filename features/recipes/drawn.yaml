# Three streams without weights. Every model on these tasks reads all three.
frames: 6
streams:
  appearance: {type: thumbnail, size: 6}
  motion: {type: difference, size: 8}
  regions: {type: colour_regions}
