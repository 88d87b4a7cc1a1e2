#!/usr/bin/env bash
# The encoders that the SignCL sweeps start from: one for each seed that is given (0 to 2 by default),
# without SignCL and with it.
set -euo pipefail
experiment=$(dirname "$0")/../sign/wlasl-pretrain.yaml
for seed in ${@:-0 1 2}; do
  lfan train "$experiment" seed=$seed --out runs/sign/plain-$seed
  lfan train "$experiment" seed=$seed objectives.signcl.weight=0.5 --out runs/sign/signcl-$seed
done
