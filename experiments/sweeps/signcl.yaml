# The SignCL paper's four rows, on constructed sequences of real signs. Run signcl-pretraining.sh first.
base: ../sign/wlasl-joined.yaml
seeds: [0, 1, 2]
density: true
variants:
  No SignCL:
    start_from: &plain {run: "runs/sign/plain-{seed}", parts: [encoder]}
  In pretraining:
    start_from: &signcl {run: "runs/sign/signcl-{seed}", parts: [encoder]}
  In fine-tuning: {start_from: *plain, objectives.signcl.weight: 0.5}
  In both: {start_from: *signcl, objectives.signcl.weight: 0.5}
  In fine-tuning, the paper's form: {start_from: *plain, objectives.signcl: {variant: paper, weight: 0.01}}
  No SignCL and no pretraining: {}
