# The LFAN paper's comparison of its graph network without DyReg and with it.
# docs/papers.md says how to run it on MSR-VTT, on published features, or on a few clips.
base: ../msvd/lfan.yaml
seeds: [0, 1, 2]
variants:
  LFAN-GNN: {model.encoder.graph: null}
  LFAN-DG: {}
paper:
  MSVD:
    base: msvd
    source: &source the LFAN paper; LFAN-GNN's is LFAN's less the gain that it states
    scores:
      LFAN-GNN: {BLEU-4: 55.1}  # 57.0 - 1.9
      LFAN-DG: {BLEU-4: 57.0, ROUGE-L: 74.1, CIDEr: 100.1}
  MSR-VTT:
    base: msrvtt
    source: *source
    scores:
      LFAN-GNN: {BLEU-4: 43.2}  # 43.8 - 0.6
      LFAN-DG: {BLEU-4: 43.8, ROUGE-L: 62.1, CIDEr: 50.2}
