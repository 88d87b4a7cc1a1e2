# The packaged base, under a path. Its settings are in lfan/config/bases/msrvtt.yaml.
base: msrvtt
