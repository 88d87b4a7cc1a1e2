# Run wlasl-pretrain.yaml first. Remove `objectives` to fine-tune without SignCL.
base: wlasl-joined.yaml
start_from: {run: runs/sign/wlasl-pretrain, parts: [encoder]}
objectives:
  signcl: {weight: 0.5}
