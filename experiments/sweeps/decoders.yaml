# The LFAN paper's comparison of decoder cells.
# docs/papers.md says how to run it on MSR-VTT, on published features, or on a few clips.
base: ../msvd/lfan.yaml
seeds: [0, 1, 2]
variants:
  LSTM: {model.decoder: {attention_cell: lstm, language_cell: lstm}}
  GRU: {model.decoder: {attention_cell: gru, language_cell: gru}}
  LSTM + GRU: {model.decoder: {attention_cell: lstm, language_cell: gru}}
paper:
  MSVD:
    base: msvd
    source: &source the LFAN paper, whose text ranks LSTM + GRU first, without the others' scores
    scores:
      LSTM + GRU: {BLEU-4: 57.0, ROUGE-L: 74.1, CIDEr: 100.1}
  MSR-VTT:
    base: msrvtt
    source: *source
    scores:
      LSTM + GRU: {BLEU-4: 43.8, ROUGE-L: 62.1, CIDEr: 50.2}
