# Every stage of LFAN, narrow enough for a CPU. It names no data.
recipe: light
text: {min_count: 5, max_tokens: 16, best_captions: 10}
model:
  inputs: {normalize: scale, noise: 0.7}
  encoder:
    type: lfan
    width: 128
    dropout: 0.1
    max_regions: 10
    graph: {type: dyreg, width: 32}
    bilstm_width: 64
    latent_nodes: 4
    latent_residual: true
  decoder: {type: recurrent, width: 160, embedding_width: 96, attention_width: 32, dropout: 0.1}
objectives:
  cross_entropy: {label_smoothing: 0.1}
training:
  epochs: 18
  videos_per_batch: 16
  captions_per_video: 10
  lr: 3e-3
  schedule: linear
  warmup: 0.05
  weight_decay: 0.05
search: {beam: 4, length_penalty: 1, samples: 48, temperature: 0.7, consensus: true}
