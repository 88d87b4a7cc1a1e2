# The ST2 paper's MSR-VTT experiment.
base: [msrvtt, st2-paper]
data:
  store: stores/msrvtt-clip
