# Constructed data: the order in which three discs swell.
data:
  drawn: {task: order, train: 1500, validation: 200, test: 400}
  store: stores/drawn
recipe: ../../features/recipes/drawn.yaml
model:
  inputs: {normalize: scale}
  encoder: {type: st2, width: 48, heads: 4, feedforward_width: 96, max_frames: 6, state_size: 4, dropout: 0}
  decoder: {type: transformer, width: 48, heads: 4, feedforward_width: 96, layers: 1, biased_keys: 6, dropout: 0}
training: {epochs: 8, videos_per_batch: 32, lr: 4e-3, schedule: linear, warmup: 0.05, weight_decay: 0.05}
search: {beam: 1, max_tokens: 8}
scoring: exact
