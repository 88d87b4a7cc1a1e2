# 850 clips of MSR-VTT's official test split, divided anew. Its scores are not MSR-VTT scores.
base: lfan-small
data:
  annotations: msrvtt-mini/videodatainfo.json
  videos: msrvtt-mini/videos
  store: stores/msrvtt-mini
# It retrieves from its own 650 training clips, as msrvtt-stills/lfan-retrieval.yaml does.
caption_corpus: {captions_per_key: 5}
model:
  encoder:
    graph: {grid: 2, rounds: 1}
  retrieval: {stream: motion, neighbours: 10, width: 64}
training: {epochs: 10}
search: {beam: 32, samples: 0, consensus: retrieved, fluency: 0.4}
