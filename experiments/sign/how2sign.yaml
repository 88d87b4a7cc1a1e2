base: sign-translation
data:
  annotations:
    train: sign/how2sign/how2sign_realigned_train.csv
    validation: sign/how2sign/how2sign_realigned_val.csv
    test: sign/how2sign/how2sign_realigned_test.csv
  videos: sign/how2sign/videos
  store: stores/how2sign
  skip_missing: true
text: {min_count: 2}
objectives: {signcl: {variant: paper}}
