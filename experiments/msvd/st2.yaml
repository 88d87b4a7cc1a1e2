# The ST2 paper's MSVD experiment.
base: [msvd, st2-paper]
data:
  store: stores/msvd-clip
