# LFAN beside its Baseline and its literal form, on real videos.
base: ../msrvtt-stills/lfan.yaml
seeds: [0, 1, 2]
variants:
  Baseline:
    model.encoder: {graph: null, fusion: false, bilstm: false, positions: false, latent: false, alignment: false}
  LFAN: {}
  LFAN, literal:
    model.encoder:
      {skips: false, position_gain: null, latent_edges: gelu, latent_residual: false, track_motion: false}
