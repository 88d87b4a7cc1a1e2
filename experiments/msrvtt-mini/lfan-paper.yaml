# LFAN at the paper's size, on 26 frames × 36 regions of the clips in lfan.yaml.
base: lfan-paper
data:
  annotations: msrvtt-mini/videodatainfo.json
  videos: msrvtt-mini/videos
  store: stores/mini-paper-shape
recipe: ../../features/recipes/paper-shape.yaml
text: {min_count: 5, word_vectors: null}
