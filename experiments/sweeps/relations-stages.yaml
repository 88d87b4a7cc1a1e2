# What each of LFAN's stages adds, on constructed clips that need them. Each row adds to the one above.
base: ../drawn/relations.yaml
common: {training.epochs: 12}  # half the budget, to keep 24 runs to half an hour
seeds: [0, 1, 2]
variants:
  Baseline:
    model.encoder: {graph: null, fusion: false, bilstm: false, positions: false, latent: false, alignment: false}
  + fusion:
    model.encoder: {graph: null, bilstm: false, positions: false, latent: false, alignment: false}
  + BiLSTM:
    model.encoder: {graph: null, positions: false, latent: false, alignment: false}
  + positions:
    model.encoder: {graph: null, latent: false, alignment: false}
  + latent graph:
    model.encoder: {graph: null, alignment: false}
  + alignment:
    model.encoder: {graph: null, track_motion: false}
  + track motion (LFAN-GNN):
    model.encoder: {graph: null}
  + DyReg (LFAN-DG): {}
