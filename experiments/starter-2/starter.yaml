# The starter model. Its decoder learns from text alone, and its detector from msrvtt-stills' training clips.
data:
  annotations: msrvtt-stills/videodatainfo.json
  videos: msrvtt-stills/videos
  store: stores/stills-siglip
recipe: siglip
caption_corpus:
  annotations:
    - msrvtt/train_val_videodatainfo.json
    - msvd/sents_train_lc_nopunc.txt
    - more-captions/vatex.json
    - more-captions/flickr30k_train.json
  entries_per_file: 7010
  # The twelve MSVD clips whose captions are read as a check.
  leave_out: [vid98, vid251, vid286, vid313, vid340, vid458, vid587, vid623, vid836, vid893, vid930, vid1025]
  text_only: true
text:
  min_count: 10
  max_tokens: 16
  whole_captions: true
  best_captions: 8
  skip_openings: [there]  # many of these go on "there is a man is talking"
model:
  concepts: {stream: appearance}
  # Text gives these nothing to learn. They come into play in `lfan finetune`.
  inputs: {normalize: scale}
  encoder: {type: mean_pool, width: 64, trend: true, dropout: 0.1}
  decoder:
    {type: transformer, width: 256, heads: 4, layers: 2, feedforward_width: 768, dropout: 0, tie_embedding: true,
     max_positions: 64, biased_keys: null}
training:
  epochs: 4
  videos_per_batch: 48
  captions_per_video: 4
  lr: 2e-3
  schedule: linear
  warmup: 0.05
  weight_decay: 0.1
  mixed_precision: true
  saved_dtype: float16
search: {beam: 32, length_penalty: 1, no_repeat: 3, consensus: retrieved, fluency: 0.4}
