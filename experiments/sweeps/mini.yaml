# The small LFAN on msrvtt-mini, three seeds.
base: ../msrvtt-mini/lfan.yaml
seeds: [0, 1, 2]
variants:
  LFAN with retrieval: {}
