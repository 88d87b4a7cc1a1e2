# Constructed data: which of four like discs follows, passes or hits which.
data:
  drawn: {task: relations, train: 4000, validation: 300, test: 600}
  store: stores/drawn
recipe: ../../features/recipes/drawn.yaml
model:
  inputs: {normalize: scale}
  encoder:
    type: lfan
    width: 48
    dropout: 0
    max_regions: 4
    graph: {type: dyreg, grid: 2, width: 32, rounds: 1}
    bilstm_width: 32
    latent_nodes: 4
  decoder: {type: recurrent, width: 64, embedding_width: 16, attention_width: 32, dropout: 0}
training: {epochs: 24, videos_per_batch: 32, lr: 6e-3, schedule: linear, warmup: 0.05, weight_decay: 0.05}
search: {beam: 1, max_tokens: 8}
scoring: exact
