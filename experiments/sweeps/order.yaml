# ST2 beside simpler encoders, on constructed clips in which only the order of events differs.
base: ../drawn/order.yaml
seeds: [0, 1, 2]
variants:
  Mean over frames: {model.encoder: {type: mean_pool, width: 48, dropout: 0}}
  Transformer only: {model.encoder.mixer: null}
  SH-ST: {model.encoder.th_st: false}
  ST2: {}
