# ST2 at the paper's size. It names no data.
recipe: clip
text: {tokens: wordpiece, max_tokens: 47}
model:
  encoder: {type: st2, width: 768, heads: 12, max_frames: 20, mixer: vim}
  decoder: {type: transformer, width: 768, heads: 12, layers: 2, max_positions: 48, biased_keys: 20}
training:
  epochs: 30
  videos_per_batch: 32
  captions_per_video: 1
  lr: 1e-4  # the paper's 7e-6 is a rate for fine-tuning, and this starts from scratch
  schedule: linear
  warmup: 0.1
  weight_decay: 0.01
  mixed_precision: true
search: {beam: 5}
