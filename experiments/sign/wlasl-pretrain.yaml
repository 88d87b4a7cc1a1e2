# GFSLT-VLP's video-text pretraining of the encoder. wlasl-finetune.yaml goes on from it.
base: wlasl-joined.yaml
objectives:
  cross_entropy: null
  video_text: {heads: 3, layers: 0}
training: {epochs: 3, videos_per_batch: 64, lr: 5e-3}
