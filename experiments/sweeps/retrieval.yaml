# LFAN with retrieval, three seeds. Compare its runs with msrvtt-stills/nearest.py.
base: ../msrvtt-stills/lfan-retrieval.yaml
seeds: [0, 1, 2]
variants:
  LFAN with retrieval: {}
