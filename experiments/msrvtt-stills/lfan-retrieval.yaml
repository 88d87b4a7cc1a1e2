# LFAN that also reads the nearest training clips' captions, and picks the sentence that agrees with them most.
base: lfan.yaml
caption_corpus: {captions_per_key: 5}
model:
  retrieval: {stream: motion, neighbours: 20, width: 64}
search: {beam: 32, consensus: retrieved, fluency: 0.4}
