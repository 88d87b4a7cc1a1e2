# Constructed data: real isolated signs of WLASL-100, as hand landmarks, joined into sequences within each split.
data:
  annotations: sign/wlasl100/labels.tsv
  features: {hands: sign/wlasl100/hands.hdf5}
  feature_stride: 5
  joined: {train: 4000, validation: 300, test: 300, min_signs: 1, max_signs: 5}
  allow_leaks: true  # WLASL has two held-out recordings that are also in its training split, under other ids
text: {verbatim: true}
model:
  inputs: {hands: {jitter: 0.1}, normalize: whiten, whitening_floor: 0.03}
  encoder: {type: temporal_conv, width: 96, heads: 4, feedforward_width: 192, layers: 1, halvings: 2, kernel: 3}
  decoder: {type: transformer, width: 96, heads: 4, feedforward_width: 192, layers: 1, biased_keys: null}
objectives:
  cross_entropy: {label_smoothing: 0.1}
training:
  epochs: 4
  videos_per_batch: 32
  lr: 3e-3
  weight_decay: 0.05
  schedule: linear
  warmup: 0.05
search: {beam: 4, max_tokens: 8, length_penalty: 1}
scoring: {type: sacrebleu}
