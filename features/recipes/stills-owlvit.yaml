# A video-text stream and open-vocabulary regions, at the size of the 320 × 240 stills.
frames: 4
streams:
  motion: {type: xclip, int8: true}
  regions: {type: owlvit, regions: 20, long_side: 320, int8: true}
