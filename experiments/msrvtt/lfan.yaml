# The LFAN paper's MSR-VTT experiment.
base: [msrvtt, lfan-paper]
data:
  store: stores/msrvtt
text: {min_count: 5}
model:
  encoder: {bilstm_width: 1536, latent_nodes: 5}
  decoder: {width: 1536}
search: {beam: 5}
