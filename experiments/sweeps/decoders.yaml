# The LFAN paper's comparison of decoder cells.
base: ../msrvtt-stills/lfan.yaml
seeds: [0, 1, 2]
variants:
  LSTM: {model.decoder: {attention_cell: lstm, language_cell: lstm}}
  GRU: {model.decoder: {attention_cell: gru, language_cell: gru}}
  LSTM + GRU: {model.decoder: {attention_cell: lstm, language_cell: gru}}
