# The LFAN paper's ablation of its streams and stages.
# docs/papers.md says how to run it on MSR-VTT, on published features, or on a few clips.
base: ../msvd/lfan.yaml
seeds: [0, 1, 2]
variants:
  Baseline: &baseline
    model.encoder:
      {graph: null, fusion: false, bilstm: false, positions: false, latent: false, alignment: false}
  Appearance alone: {<<: *baseline, only_streams: [appearance]}
  Motion alone: {<<: *baseline, only_streams: [motion]}
  Objects alone: {<<: *baseline, only_streams: [regions]}
  LFAN-GNN: {model.encoder.graph: null}
  LFAN-DG: {}
paper:
  MSVD:
    base: msvd
    source: &source >-
      the LFAN paper; the Baseline's and LFAN-GNN's are LFAN's less the gains that it states, and its text
      does not say which streams that baseline reads
    scores:
      Baseline: {CIDEr: 90.3}  # 100.1 - 9.8
      LFAN-GNN: {BLEU-4: 55.1}  # 57.0 - 1.9
      LFAN-DG: {BLEU-4: 57.0, ROUGE-L: 74.1, CIDEr: 100.1}
  MSR-VTT:
    base: msrvtt
    source: *source
    scores:
      Baseline: {CIDEr: 47.1}  # 50.2 - 3.1
      LFAN-GNN: {BLEU-4: 43.2}  # 43.8 - 0.6
      LFAN-DG: {BLEU-4: 43.8, ROUGE-L: 62.1, CIDEr: 50.2}
