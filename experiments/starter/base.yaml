# Captions without video as the corpus, and msrvtt-mini's ready-made X-CLIP features to validate and test on.
data:
  annotations: msrvtt-mini/videodatainfo.json
  features: {motion: msrvtt-mini/xclip-b32.hdf5}
recipe: xclip
caption_corpus:
  annotations: msrvtt/train_val_videodatainfo.json
model:
  retrieval: {stream: motion, neighbours: 10}
text: {min_count: 10, max_tokens: 16}
