# SmolVLM2-256M's language model under LoRA, behind the cached tokens of its own tower: 16 for each frame.
data:
  annotations: msrvtt-stills/videodatainfo.json
  videos: msrvtt-stills/videos
  store: stores/stills-tower
recipe:
  frames: 4
  mixed_precision: true
  streams:
    tower: {type: vision_language, size: 256}
text: {max_tokens: 20, best_captions: 5, lead: " "}
model:
  encoder: tokens
  decoder: vision_language
training:
  epochs: 2
  videos_per_batch: 4
  captions_per_video: 5
  lr: 6e-4
  schedule: linear
  warmup: 0.1
  evaluation_batch: 16
search: {beam: 1}
