# The rows of the LFAN paper's ablation.
base: ../msrvtt-stills/lfan.yaml
seeds: [0, 1, 2]
variants:
  Baseline: &baseline
    model.encoder:
      {graph: null, fusion: false, bilstm: false, positions: false, latent: false, alignment: false}
  Appearance alone:
    <<: *baseline
    recipe.streams: {motion: null, regions: null}
  Motion alone:
    <<: *baseline
    recipe.streams: {appearance: null, regions: null}
  Objects alone:
    <<: *baseline
    recipe.streams: {appearance: null, motion: null}
  LFAN-GNN: {model.encoder.graph: null}
  LFAN-DG: {}
