# LFAN beside its Baseline, on constructed clips that need its stages.
base: ../drawn/relations.yaml
seeds: [0, 1, 2]
baseline: Baseline
variants:
  LFAN-DG: {}
  Baseline:
    model.encoder: {graph: null, fusion: false, bilstm: false, positions: false, latent: false, alignment: false}
