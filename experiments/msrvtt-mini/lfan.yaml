# 850 clips of MSR-VTT's official test split, divided anew. Its scores are not MSR-VTT scores.
base: lfan-small
data:
  annotations: msrvtt-mini/videodatainfo.json
  videos: msrvtt-mini/videos
  store: stores/msrvtt-mini
