# Every frame of a signed sentence, up to 16 seconds' worth; longer clips are thinned evenly.
fps: 25
frames: 400
streams:
  appearance: {type: timm, model: resnet18.a1_in1k}
