# MSR-VTT's files. docs/papers.md says where they go.
data:
  annotations:
    - msrvtt/train_val_videodatainfo.json
    - msrvtt/test_videodatainfo.json
  videos: msrvtt/videos
