# LFAN at the paper's size, with the paper's training. It names no data.
recipe: paper
text:
  max_tokens: 26
  word_vectors: glove.6B
model:
  encoder: {type: lfan, width: 1024, graph: {type: dyreg}, bilstm_width: 1024}
  decoder: {type: recurrent, width: 1024, embedding_width: 300, attention_cell: lstm, language_cell: gru}
training:
  epochs: 60
  videos_per_batch: 32
  captions_per_video: 8
  lr: 1e-4
  schedule: halving
  halve_every: 5
  mixed_precision: true
