# Sign translation from video, with SignCL. It names no data.
recipe: sign
text: {verbatim: true, max_tokens: 150}
model:
  encoder: {type: temporal_conv, width: 512, heads: 8, layers: 3, dropout: 0.3}
  decoder:
    {type: transformer, width: 512, heads: 8, layers: 3, dropout: 0.3, max_positions: 151, biased_keys: null}
objectives:
  cross_entropy: {label_smoothing: 0.1}
  signcl: {}
training:
  videos_per_batch: 128
  captions_per_video: 1
  evaluation_batch: 32
  lr: 1e-3
  schedule: linear
  warmup: 0.1
search: {beam: 4, length_penalty: 1}
scoring: {type: sacrebleu}
