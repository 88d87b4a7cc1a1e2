# The small LFAN without retrieval, on the features and with the search of lfan-paper.yaml.
base: lfan-small
data:
  annotations: msrvtt-mini/videodatainfo.json
  videos: msrvtt-mini/videos
  store: stores/mini-paper-shape
recipe: ../../features/recipes/paper-shape.yaml
search: {samples: 0, consensus: false}
