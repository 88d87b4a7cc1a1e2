# The packaged base, under a path. Its settings are in lfan/config/bases/lfan-paper.yaml.
base: lfan-paper
