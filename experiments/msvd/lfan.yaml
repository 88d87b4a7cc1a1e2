# The LFAN paper's MSVD experiment.
base: [msvd, lfan-paper]
data:
  store: stores/msvd
text: {min_count: 2}
model:
  encoder: {latent_nodes: 8}
search: {beam: 4}
