# The base of the sweeps that benchmarks/quality/language_decoders.py writes.
data:
  annotations: msrvtt-stills/videodatainfo.json
  videos: msrvtt-stills/videos
  store: stores/stills-siglip
recipe: siglip
text: {min_count: 3, max_tokens: 16, best_captions: 4}
model:
  inputs: {normalize: scale, noise: 0.5}
  encoder: {type: mean_pool, width: 256, dropout: 0.1}
  decoder: {type: transformer, width: 128, heads: 4, layers: 2, feedforward_width: 256, tie_embedding: true, biased_keys: null}
training: {videos_per_batch: 16, captions_per_video: 2, lr: 2e-3, schedule: linear, warmup: 0.05, weight_decay: 0.05}
search: {beam: 3, max_tokens: 16}
