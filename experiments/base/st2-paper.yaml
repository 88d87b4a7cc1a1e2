# The packaged base, under a path. Its settings are in lfan/config/bases/st2-paper.yaml.
base: st2-paper
