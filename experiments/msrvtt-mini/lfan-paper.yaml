# LFAN at the paper's size, on 26 frames × 36 regions of the clips in lfan.yaml.
base: lfan-paper
data:
  annotations: msrvtt-mini/videodatainfo.json
  videos: msrvtt-mini/videos
  store: stores/mini-paper-shape
recipe: ../../features/recipes/paper-shape.yaml
# The paper's schedule suits ten times the clips. These are lfan-small's remedies for few.
text: {min_count: 5, max_tokens: 16, best_captions: 10, word_vectors: null}
model:
  inputs: {normalize: scale, noise: 0.7}
objectives:
  cross_entropy: {label_smoothing: 0.1}
training:
  epochs: 8
  videos_per_batch: 8
  captions_per_video: 10
  lr: 4e-4
  schedule: linear
  warmup: 0.05
  weight_decay: 0.05
  evaluation_batch: 16
search: {beam: 4, length_penalty: 1}
