# ST2, narrowed for a CPU, on ready-made X-CLIP features of the clips in lfan.yaml.
data:
  annotations: msrvtt-mini/videodatainfo.json
  features: {motion: msrvtt-mini/xclip-b32.hdf5}
recipe: xclip  # how those were made, for `lfan caption`
text: {min_count: 5, max_tokens: 16}
model:
  inputs: {normalize: scale, noise: 1.0}
  encoder: {type: st2, width: 128, heads: 4, feedforward_width: 256, max_frames: 16, state_size: 8}
  decoder: {type: transformer, width: 128, heads: 4, feedforward_width: 256, biased_keys: 16, tie_embedding: true}
objectives:
  cross_entropy: {label_smoothing: 0.1}
training:
  epochs: 20
  videos_per_batch: 16
  captions_per_video: 10
  lr: 3e-3
  schedule: linear
  warmup: 0.05
  weight_decay: 0.05
  average_weights: 0.98
search: {beam: 16, length_penalty: 1, samples: 128, temperature: 0.8, consensus: true}
