# Three ways to make LFAN's decoder use the regions.
base: ../msrvtt-stills/lfan-owlvit.yaml
seeds: [0, 1, 2]
variants:
  Baseline: &baseline
    model.encoder: {graph: null, fusion: false, bilstm: false, positions: false, latent: false, alignment: false}
  Baseline, word detection:
    <<: *baseline
    objectives.word_detection.weight: 1
  LFAN: {}
  LFAN, word detection: {objectives.word_detection.weight: 1}
  LFAN, stream dropout: {model.inputs.stream_dropout: 0.3}
  LFAN, region memory: {model.encoder.region_memory: true}
