# lfan.yaml at a size for a CPU, on whichever of MSVD's training clips you have. Its scores mean nothing.
base: lfan.yaml
data:
  splits: {train: vid1..vid700, validation: vid701..vid900, test: vid901..vid1200}
  skip_missing: true
  store: stores/msvd-trial
recipe: tiny
text: {word_vectors: null}
model:
  encoder: {width: 32, graph: {width: 16}, bilstm_width: 16}
  decoder: {width: 32, embedding_width: 16, attention_width: 16}
training: {epochs: 2, videos_per_batch: 8, lr: 1e-2}
