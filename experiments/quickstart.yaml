# A small LFAN with every stage, on constructed data: clips of moving shapes, drawn into the run's folder.
data:
  drawn: {train: 400, validation: 40, test: 60}
recipe: tiny
model:
  encoder:
    type: lfan
    width: 96
    dropout: 0.1
    graph: {type: dyreg, width: 32}
    bilstm_width: 48
    latent_nodes: 4
    latent_residual: true
  decoder: {type: recurrent, width: 96, embedding_width: 32, attention_width: 32, dropout: 0.1}
training:
  epochs: 10
  videos_per_batch: 16
  captions_per_video: 3
  lr: 3e-3
  schedule: linear
  warmup: 0.05
search: {beam: 3}
