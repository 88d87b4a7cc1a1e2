# MSVD's files. docs/papers.md says where they go.
data:
  annotations:
    train: msvd/sents_train_lc_nopunc.txt
    validation: msvd/sents_val_lc_nopunc.txt
    test: msvd/sents_test_lc_nopunc.txt
  id_map: msvd/youtube_mapping.txt
  videos: msvd/videos
