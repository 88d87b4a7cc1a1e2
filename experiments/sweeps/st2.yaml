# The ST2 paper's main result and ablation.
# docs/papers.md says how to run it on MSR-VTT, on published features, or on a few clips.
base: ../msvd/st2.yaml
seeds: [0, 1, 2]
variants:
  Transformer only: {model.encoder.mixer: null}
  SH-ST: {model.encoder.th_st: false}
  TH-ST, concatenated: {model.encoder.join: concatenate}
  TH-ST, interleaved (ST2): {}
  ST2 with DBM: {model.encoder.mixer: dbm}
paper:
  MSVD:
    base: msvd
    source: the ST2 paper's tables 3 and 4
    scores:
      Transformer only: {BLEU-4: 56.3, METEOR: 38.7, ROUGE-L: 75.9, CIDEr: 104.9}
      SH-ST: {BLEU-4: 57.4, METEOR: 39.6, ROUGE-L: 76.6, CIDEr: 111.1}
      TH-ST, concatenated: {BLEU-4: 57.1, METEOR: 39.3, ROUGE-L: 76.5, CIDEr: 109.6}
      TH-ST, interleaved (ST2): {BLEU-4: 57.6, METEOR: 39.8, ROUGE-L: 76.8, CIDEr: 111.8}
      ST2 with DBM: {BLEU-4: 57.6, METEOR: 39.7, ROUGE-L: 76.1, CIDEr: 109.3}
  MSR-VTT:
    base: msrvtt
    source: the ST2 paper's table 2; it has no ablation on MSR-VTT
    scores:
      TH-ST, interleaved (ST2): {BLEU-4: 48.1, METEOR: 31.6, ROUGE-L: 65.2, CIDEr: 60.3}
