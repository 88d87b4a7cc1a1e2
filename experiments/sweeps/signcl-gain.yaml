# The SignCL paper's main comparison, with enough seeds and test sequences for a narrow interval.
# First run: signcl-pretraining.sh 0 1 2 3 4 5 6 7
base: ../sign/wlasl-joined.yaml
seeds: [0, 1, 2, 3, 4, 5, 6, 7]
density: true
common: {data.joined.test: 2000}
variants:
  No SignCL:
    start_from: {run: "runs/sign/plain-{seed}", parts: [encoder]}
  In both:
    start_from: {run: "runs/sign/signcl-{seed}", parts: [encoder]}
    objectives.signcl.weight: 0.5
