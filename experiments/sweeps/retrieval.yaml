# LFAN and its Baseline with retrieval, three seeds. Compare their runs with benchmarks/quality/nearest.py.
base: ../msrvtt-stills/lfan-retrieval.yaml
seeds: [0, 1, 2]
variants:
  Baseline with retrieval:
    model.encoder: {graph: null, fusion: false, bilstm: false, positions: false, latent: false, alignment: false}
  LFAN with retrieval: {}
