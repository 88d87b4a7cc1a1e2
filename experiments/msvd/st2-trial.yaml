# st2.yaml at a size for a CPU, on whichever of MSVD's training clips you have. Its scores mean nothing.
base: st2.yaml
data:
  splits: {train: vid1..vid700, validation: vid701..vid900, test: vid901..vid1200}
  skip_missing: true
  store: stores/msvd-trial
recipe: tiny
only_streams: [appearance]
model:
  encoder: {width: 32, heads: 2, feedforward_width: 64}
  decoder: {width: 32, heads: 2, feedforward_width: 64}
training: {epochs: 2, lr: 1e-2}
