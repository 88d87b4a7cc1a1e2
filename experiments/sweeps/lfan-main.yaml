# The LFAN paper's main result.
# docs/papers.md says how to run it on MSR-VTT, on published features, or on a few clips.
base: ../msvd/lfan.yaml
seeds: [0, 1, 2]
variants:
  LFAN: {}
paper:
  MSVD:
    base: msvd
    source: &source the LFAN paper
    scores:
      LFAN: {BLEU-4: 57.0, ROUGE-L: 74.1, CIDEr: 100.1}
  MSR-VTT:
    base: msrvtt
    source: *source
    scores:
      LFAN: {BLEU-4: 43.8, ROUGE-L: 62.1, CIDEr: 50.2}
