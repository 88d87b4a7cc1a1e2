base: sign-translation
data:
  annotations:
    train: sign/csl-daily/labels.train
    validation: sign/csl-daily/labels.dev
    test: sign/csl-daily/labels.test
  videos: sign/csl-daily/videos
  store: stores/csl-daily
text: {tokens: character}
model:
  encoder: {layers: 1}
  decoder: {layers: 1}
scoring: {tokenize: char}
objectives: {signcl: {variant: paper}}
