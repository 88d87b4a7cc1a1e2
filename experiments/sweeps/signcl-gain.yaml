# The SignCL paper's main comparison, with enough seeds and test sequences for a narrow interval.
# First run: signcl-pretraining.sh $(seq 0 19)
base: ../sign/wlasl-joined.yaml
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19]
density: true
common: {data.joined.test: 2000}
variants:
  No SignCL:
    start_from: {run: "runs/sign/plain-{seed}", parts: [encoder]}
  In both:
    start_from: {run: "runs/sign/signcl-{seed}", parts: [encoder]}
    objectives.signcl.weight: 0.5
