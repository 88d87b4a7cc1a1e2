base: sign-translation
data:
  annotations:
    train: sign/phoenix/PHOENIX-2014-T.train.corpus.csv
    validation: sign/phoenix/PHOENIX-2014-T.dev.corpus.csv
    test: sign/phoenix/PHOENIX-2014-T.test.corpus.csv
  videos: sign/phoenix/fullFrame-210x260px
  store: stores/phoenix
objectives: {signcl: {variant: paper}}
