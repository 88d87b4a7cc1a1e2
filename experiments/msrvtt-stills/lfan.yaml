# 4,395 MSR-VTT videos as a few stills each, with the official splits' videos. Its scores are not MSR-VTT scores.
base: lfan-small
data:
  annotations: msrvtt-stills/videodatainfo.json
  videos: msrvtt-stills/videos
  store: stores/msrvtt-stills
recipe: ../../features/recipes/stills.yaml
text: {min_count: 15, max_tokens: 14, best_captions: 5}
model:
  inputs: {noise: 0.5}
  encoder:
    graph: {grid: 2, rounds: 1}
  decoder: {width: 128, embedding_width: 64}
training: {lr: 4e-3, epochs: 5, videos_per_batch: 32, captions_per_video: 5}
search: {beam: 3, samples: 0, consensus: false}
